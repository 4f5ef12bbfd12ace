# Lets the packages reuse the objects of ./dev build, wherever their sources and environments lie.
# The key of an object is its preprocessed text without paths, its flags and the compiler's version.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CCACHE_DIR=${CCACHE_DIR:-$root/build/ccache}
export CCACHE_MAXSIZE=500M
export CCACHE_COMPILERCHECK="%compiler% -dumpfullversion"
export CCACHE_PREFIX_CPP=$root/packaging/preprocess-without-paths
# Direct mode needs the paths, to see that a header has changed.
export CCACHE_NODIRECT=1
