"""Runs the manual.

A fenced block of README.md or docs/*.md is checked by its language:

- sh: each command runs, in a directory with small simulated FIXTURES at the paths that it names.
  The outputs of the block's earlier commands remain. A match CSV must have an accepted row.
  RULES lists the commands that are treated otherwise.
- python: runs in such a directory, and must print something that is no reason for a rejection.
- cmake, cpp, toml: is an excerpt of a file that is built or read elsewhere.
- none, text, csv: is output or a drawing, and is not checked.

In a `polarloc ...` command between single backquotes, the command and its options must exist.
"""

import functools
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import writers
from bag_writer import write_sequence_bag
from conftest import BUILD, ROOT, polarloc, read_simulated_sequence
from stand_ins import simulate_road, write_round_trip

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API_REFERENCE = ROOT / "docs/api.md"  # Its blocks are declarations.
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXCERPT_SOURCES = ["examples/**/CMakeLists.txt", "examples/*.cpp", "recipes/**/*.toml"]
CI_SCRIPTS = [".ci/run", "packaging/check"]
PROGRAMS = {"simulate": "simulate", "train": "train", "stages": "train", "bench": "bench"}
REJECTION_REASONS = re.compile(
    "too_little_structure|no_candidates|low_overlap|contradicted|unconstrained|ambiguous|inconsistent"
)
MAPPED_ROAD = "--length 150 --spacing 15"  # So that radar scans can be located in site.map.
SMALL_SEQUENCE = "--blocks 2 --length 30 --columns 256"

# The name in the manual, and the name of its fixture.
FIXTURES = {
    **dict.fromkeys(["drive", "SEQUENCE"], "drive"),
    **dict.fromkeys(["today", "tuesday"], "back"),
    "monday": "out",
    "scan.bin": "out/scans/000010.bin",
    **dict.fromkeys(["site.map", "annex.map"], "site.map"),
    **dict.fromkeys(["route.txt", "optimised.txt"], "out/poses.txt"),
    **{name: name for name in ["drive.bag", "drive.mcap", "survey.laz", "survey.pcd", "tiles"]},
    "odometry.txt": "drive/poses.txt",
    "radar.png": "radar/scans/000001.png",
    "today.txt": "back/poses.txt",
}


def check_line_in_ci(line, _directory):
    """It installs or builds, and CI runs the very same line."""
    scripts = "\n".join((ROOT / name).read_text() for name in CI_SCRIPTS)
    assert line in map(str.strip, scripts.splitlines()), f"no CI script runs: {line}"


def check_dev_task(line, _directory):
    assert f"./dev {line.split()[1]} " in subprocess.check_output([ROOT / "dev", "help"], text=True)


def is_command_missing(command):
    """True only in a partial build. ./dev test builds every command."""
    return command in PROGRAMS and not (BUILD / f"bin/polarloc-{PROGRAMS[command]}").exists()


@functools.cache
def get_help(command):
    if command == "ros":
        return run_process([sys.executable, "-m", "polarloc", "ros", "--help"], ROOT).stdout
    return polarloc(*filter(None, [command]), "--help").stdout


def check_options(line, _directory=None):
    """It takes too long, or needs a data set, so only its spelling is checked."""
    command = line.split()[1]
    if command.startswith("-"):
        command = ""
    elif is_command_missing(command):
        return
    options = set(re.findall(r"--[a-z0-9-]+", line))
    assert options <= set(re.findall(r"--[a-z0-9-]+", get_help(command))), line


def check_named_files(line, _directory):
    """It needs what the tests lack, so only the project's files that it names must exist."""
    files = re.findall(r"\b(?:bench|models|recipes|src)/[\w./-]+", line)
    assert files, line
    assert all((ROOT / file).exists() for file in files), line


def check_launch_arguments(line, _directory):
    """It needs ROS's launch system, so only the names of its arguments are checked."""
    source = (ROOT / "python/polarloc/_ros/polarloc_launch.py").read_text()
    assert all(f'"{name}": (' in source for name in re.findall(r"(\w+):=", line)), line


def run_small_simulation(line, directory):
    line = re.sub(r" --(blocks|length|columns) \d+", "", line)
    run_line(f"{line} {MAPPED_ROAD if '--sensor' in line else SMALL_SEQUENCE}", directory)


def run_line(line, directory):
    # The command is the Python package's, as it is for a reader who installed one.
    script = f'polarloc() {{ python -m polarloc "$@"; }}\n{line}'
    if (command := re.match(r"polarloc (\w+)", line)) and command[1] in PROGRAMS:
        script = "true" if is_command_missing(command[1]) else line
    path = os.pathsep.join([str(BUILD / "bin"), str(Path(sys.executable).parent), os.defpath])
    process = run_process(["bash", "-euo", "pipefail", "-c", script], directory, PATH=path)
    if re.match(r"(build/bin/)?polarloc (loops|locate) ", line):
        assert re.search(r"scans: [1-9]\d* accepted", process.stderr), f"{line}\n{process.stderr}"


def run_python(block, directory):
    output = run_process([sys.executable, "-c", block], directory).stdout
    assert output.strip(), "the example found nothing"
    assert not REJECTION_REASONS.search(output), output


# The first pattern that a command begins with decides.
RULES = [
    (
        r"\./dev run polarloc ",
        lambda line, directory: check_line(line.removeprefix("./dev run "), directory),
    ),
    (
        r"\./dev run python ",
        lambda line, directory: check_line(line.removeprefix("./dev run "), directory),
    ),
    (r"\./dev (aarch64|api|build|format|fuzz|sanitize|devkits)\b", check_dev_task),
    (r"\./dev |pip |micromamba |cmake ", check_line_in_ci),
    (r"(build/bin/)?polarloc (train|bench) ?", check_options),
    (r"(build/bin/)?polarloc .*--(protocol|select|provider (?!cpu))", check_options),
    (r"polarloc ros ", check_options),
    (r"ros2 launch ", check_launch_arguments),
    (r"polarloc simulate --reverse-benchmark", check_options),
    (r"(build/bin/)?polarloc simulate ", run_small_simulation),
    (
        r"cp runs/|python bench/(map_closures|interfaces|pytorch|small_gicp|slam_comparison)",
        check_named_files,
    ),
    (r"", run_line),
]


def check_line(line, directory):
    next(action for pattern, action in RULES if re.match(pattern, line))(line, directory)


def run_process(command, directory, **variables):
    environment = os.environ | variables
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, f"{command[-1]}\n{process.stderr}"
    return process


def list_commands(block):
    lines = (re.sub(r"(^|\s+)#.*", "", line) for line in block.replace("\\\n", " ").splitlines())
    return [" ".join(line.split()) for line in lines if line]


def copy_fixtures(text, directory, fixture_directory):
    """Copies in the fixtures that `text` reads, and removes those that it only writes."""
    output_names = (
        set() if "--append" in text else set(re.findall(r"--(?:out|g2o) ([\w.-]+)", text))
    )
    words = re.findall(r"[\w.-]+", text)
    for name in FIXTURES.keys() & words:
        target, source = directory / name, fixture_directory / FIXTURES[name]
        if name in output_names and words.count(name) == 1:
            shutil.rmtree(target) if target.is_dir() else target.unlink(missing_ok=True)
        elif not target.exists():
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


@pytest.fixture(scope="module")
def fixture_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fixtures")
    simulate_road(directory)
    sequence = write_round_trip(directory, directory / "drive")
    for name in ("drive.bag", "drive.mcap"):
        write_sequence_bag(directory / name, *sequence)
    polarloc("map", directory / "out", "--out", directory / "site.map")
    radar = ["--world", "suburb", "--length", 10, "--sensor", "radar-scanning"]
    polarloc("simulate", *radar, "--out", directory / "radar")
    scans, poses = read_simulated_sequence(directory / "out")
    merged = [np.c_[s[:, :3], np.ones(len(s))] @ p.T for s, p in zip(scans, poses, strict=True)]
    cloud = np.vstack(merged)
    (directory / "survey.laz").write_bytes(writers.las(cloud))
    writers.write(directory / "survey.pcd", writers.pcd(cloud))
    for name, tile in zip(["a", "b"], np.array_split(cloud, 2), strict=True):
        writers.write(directory / f"tiles/{name}.pcd", writers.pcd(tile))
    return directory


@pytest.fixture
def directory(tmp_path):
    for name in ("bench", "examples", "recipes"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "models", tmp_path / "models")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bin").symlink_to(BUILD / "bin")
    return tmp_path


def iterate_blocks():
    for page in PAGES:
        if page == API_REFERENCE:
            continue
        text = page.read_text()
        for block in FENCE.finditer(text):
            if block[1] not in ("", "text", "csv"):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(block[1], block[2], id=f"{page.name}:{line}")


@pytest.mark.parametrize(("language", "block"), list(iterate_blocks()))
def test_a_block_runs(language, block, directory, fixture_directory):
    if language == "sh":
        for line in list_commands(block):
            copy_fixtures(line, directory, fixture_directory)
            check_line(line, directory)
    elif language == "python":
        copy_fixtures(" ".join(re.findall(r'"([^"]*)"', block)), directory, fixture_directory)
        run_python(block, directory)
    else:
        assert language in ("cmake", "cpp", "toml")
        files = [file.read_text() for pattern in EXCERPT_SOURCES for file in ROOT.glob(pattern)]
        assert any(" ".join(block.split()) in " ".join(text.split()) for text in files)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_text_and_links_exist(page):
    text = FENCE.sub("", page.read_text())
    for line in re.findall(r"`(polarloc\s[^`]+)`", text):
        check_options(line)
    for line in re.findall(r"`(\./dev [^`]+)`", text):
        check_dev_task(line, None)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), f"{link}#{anchor}"


@pytest.mark.parametrize(
    "line",
    [
        "polarloc loops drive/ --gone",
        "polarloc info absent/",
        "polarloc loops drive/ --provider cuda --gone",
        "pip install something-else",
        "cp runs/model.onnx models/absent.onnx",
    ],
)
def test_an_invalid_command_fails_the_check(line, directory):
    with pytest.raises(AssertionError):
        check_line(line, directory)


@pytest.mark.parametrize("block", ["pass", "print('low_overlap')"])
def test_an_example_that_finds_nothing_fails_the_check(block, tmp_path):
    with pytest.raises(AssertionError):
        run_python(block, tmp_path)


def test_each_command_gives_an_example_and_the_exit_codes_are_listed():
    commands = re.findall(r"^  ([a-z]+)  ", get_help(""), re.MULTILINE)
    assert {"loops", "map", "locate"} <= set(commands)
    assert "Exit codes" in get_help("")
    for command in commands:
        if not is_command_missing(command):
            check_options(re.search(r"Example: (polarloc .*)", get_help(command))[1])


def test_the_api_reference_is_current():
    command = [sys.executable, "docs/write_api.py", BUILD / "python/polarloc"]
    is_current = run_process(command, ROOT).stdout == API_REFERENCE.read_text()
    assert is_current, "docs/api.md is stale: run ./dev api"


def test_the_api_reference_has_every_public_python_name():
    names = re.findall(r"^### polarloc\.(\w+)$", API_REFERENCE.read_text(), re.MULTILINE)
    assert {*names, "__version__"} == set(importlib.import_module("polarloc").__all__)
