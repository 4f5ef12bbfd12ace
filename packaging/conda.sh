# Functions for ./dev and the scripts beside this file. They need $root, the checkout's directory.

run_conda() {
  local tool
  tool=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "dev: install micromamba, mamba or conda first" >&2
    exit 1
  }
  "$tool" "$@" --yes --quiet
}

# Prints the path of an interpreter of Python version $1, and installs it on first use.
install_python() {
  local directory=$root/build/packaging/python$1
  [[ -x $directory/bin/python ]] ||
    run_conda create --prefix "$directory" --override-channels --channel conda-forge "python=$1" >&2
  echo "$directory/bin/python"
}
