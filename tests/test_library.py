"""What a program that links polarloc::polarloc can rely on."""

import re
import subprocess

from conftest import BUILD, ROOT

LIBRARY = BUILD / "src/libpolarloc.so"


def list_symbols(*arguments):
    command = ["nm", "--demangle", "--just-symbols", *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def list_own_names(symbols):
    """Qualified names, such as Map::open, without their arguments."""
    names = (re.match(r"polarloc::([\w:~]+)", symbol) for symbol in symbols)
    return {name[1] for name in names if name}


def test_it_exports_only_what_the_public_headers_declare():
    exported = list_symbols("--dynamic", "--defined-only", LIBRARY)
    assert [symbol for symbol in exported if "polarloc::" not in symbol] == []
    names = list_own_names(exported)
    assert {"Model::shipped", "Map::~Map", "detect_loops", "Hypothesis::compute_score"} <= names
    headers = "".join(file.read_text() for file in ROOT.glob("include/polarloc/*.hpp"))
    declared = {"operator", *re.findall(r"\w+", re.sub("//.*", "", headers))}
    assert [name for name in names if not declared.issuperset(re.findall(r"\w+", name))] == []
    assert [name for name in names if re.search(r"::(State|Data|Runner)::", name)] == []


def test_the_front_ends_call_only_exported_functions():
    front_ends = [BUILD / "cli/libpolarloc_commands.a", BUILD / "src/eval/libpolarloc_eval.a"]
    front_ends += [BUILD / "cli/libpolarloc_front.a", *BUILD.glob("python/*/_core.dir/*.o")]
    called = list_own_names(list_symbols("--undefined-only", *front_ends))
    called = {name for name in called if not re.match("(cli|eval|python)::", name)}
    assert {"detect_loops", "register_scans"} <= called
    assert called - list_own_names(list_symbols("--dynamic", "--defined-only", LIBRARY)) == set()


def test_its_messages_name_no_command_line_flag():
    messages = re.findall(rb"[ -~]{20,}", LIBRARY.read_bytes())
    assert any(b"Give its `format`" in message for message in messages)
    assert [message for message in messages if re.search(rb"[ (]--[a-z]{2}", message)] == []


def test_it_calls_nothing_that_prints_or_sets_the_process_up():
    printing = r"std::c(out|err|log)|std(out|err)|v?f?printf|puts|perror|fmt::\w+::vprint"
    setting = r"signal|sigaction|setenv|putenv|setlocale|std::locale::global|chdir|umask|srand|exit"
    forbidden = re.compile(rf"({printing}|{setting}|omp_set_\w+|tbb.*global_control|fesetround)\b")
    used = list_symbols("--dynamic", "--undefined-only", LIBRARY)
    assert any(name.startswith("sqlite3_") for name in used)
    assert list(filter(forbidden.match, used)) == []


def test_the_source_does_not_assume_x86():
    x86 = re.compile(r"intrin\.h|\b_mm\d*_|__m(64|128|256|512)|__builtin_ia32|-m(avx|sse|fma)")
    files = [
        f
        for part in ("cli", "cmake", "include", "python", "src")
        for f in ROOT.glob(f"{part}/**/*")
    ]
    sources = [file for file in files if file.suffix in (".cpp", ".hpp", ".cmake", ".txt")]
    assert len(sources) > 100
    assert [file for file in sources if x86.search(file.read_text())] == []
