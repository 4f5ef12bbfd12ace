import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import BUILD, parse_csv_rows, polarloc

COMMAND = [BUILD / "bin/polarloc"]


@pytest.fixture
def site_map(road_directory, tmp_path):
    return shutil.copy(road_directory / "site.map", tmp_path / "site.map")


@pytest.fixture
def sequence(road_directory, tmp_path):
    directory = tmp_path / "sequence"
    directory.mkdir()
    for scan in sorted(road_directory.glob("out/scans/*"))[:3]:
        shutil.copy(scan, directory)
    np.savetxt(directory / "poses.txt", np.loadtxt(road_directory / "out/poses.txt")[:3])
    return directory


def run_with_limit(limit, value, *arguments):
    return subprocess.run(
        [*COMMAND, *arguments],
        preexec_fn=lambda: resource.setrlimit(limit, (value, value)),
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("option", ["--out", "--report", "--g2o"])
def test_standard_output_appends_to_a_redirected_file(option, sequence, tmp_path):
    command = ["loops", sequence, "--odometry", sequence / "poses.txt", option, "/dev/stdout"]
    command += [] if option == "--out" else ["--out", "/dev/null"]
    piped_text = polarloc(*command).stdout
    assert piped_text
    log = tmp_path / "all.txt"
    log.write_text("first line\n")
    with log.open("a") as stream:
        subprocess.run([*COMMAND, *command], stdout=stream, check=True)
    assert log.read_text() == "first line\n" + piped_text


@pytest.mark.parametrize("option", ["--out", "--report", "--g2o"])
def test_an_output_never_replaces_an_input(option, site_map, sequence, tmp_path):
    (tmp_path / "symbolic").symlink_to(site_map)
    os.link(site_map, tmp_path / "hard")
    command = ["locate", site_map, sequence, "--odometry", sequence / "poses.txt", "--force"]
    for output in (site_map, tmp_path / "symbolic", tmp_path / "hard", *sequence.iterdir()):
        original_bytes = output.read_bytes()
        assert "overwrite the input" in polarloc(*command, option, output, code=1).stderr
        assert output.read_bytes() == original_bytes


@pytest.fixture
def kitti_root(sequence, tmp_path):
    """KITTI's layout, which has a sequence's poses outside its directory."""
    directory = tmp_path / "kitti/sequences/00"
    shutil.copytree(sequence, directory / "velodyne")
    (tmp_path / "kitti/poses").mkdir()
    (directory / "velodyne/poses.txt").rename(tmp_path / "kitti/poses/00.txt")
    (directory / "calib.txt").write_text("Tr: 1 0 0 0 0 1 0 0 0 0 1 0\n")
    (directory / "times.txt").write_text("0\n1\n2\n")
    return tmp_path / "kitti"


@pytest.mark.parametrize(
    "command",
    [
        "loops {scans} --out",
        "locate {map} {scans} --report",
        "track {map} {scans} --tum",
        "map {scans} --out",
        "eval {scans} --report",
        "optimize {scans} --out {directory}/site --report",
    ],
)
def test_an_output_never_replaces_an_input_that_was_not_named(command, site_map, kitti_root):
    paths = {"scans": kitti_root / "sequences/00/velodyne", "map": site_map}
    arguments = [word.format(directory=kitti_root, **paths) for word in command.split()]
    for name in ("poses/00.txt", "sequences/00/calib.txt", "sequences/00/times.txt"):
        output = kitti_root / name
        original_bytes = output.read_bytes()
        assert "overwrite the input" in polarloc(*arguments, output, "--force", code=1).stderr
        assert output.read_bytes() == original_bytes


def test_an_output_never_replaces_the_timestamps_above_a_scan_directory(sequence, tmp_path):
    scan_directory = sequence.rename(tmp_path / "data")
    timestamps = tmp_path / "timestamps.txt"
    timestamps.write_text("".join(f"2011-09-26 13:02:2{i}.5\n" for i in range(3)))
    result = polarloc("loops", scan_directory, "--out", timestamps, "--force", code=1)
    assert "overwrite the input" in result.stderr
    other_file = tmp_path / "notes.txt"
    other_file.write_text("not an input")
    polarloc("loops", scan_directory, "--out", other_file, "--force")
    assert len(parse_csv_rows(other_file.read_text())) == 3


def test_an_earlier_output_in_an_input_directory_is_replaced(sequence):
    for _ in range(2):
        polarloc("loops", sequence, "--report", sequence / "report.html")
        polarloc("map", sequence, "--out", sequence / "site.map", "--force")
    command = ["map", sequence, "--out", sequence / "poses.txt", "--force"]
    assert "overwrite the input" in polarloc(*command, code=1).stderr


def test_two_outputs_cannot_be_one_file(sequence, tmp_path):
    (tmp_path / "link").symlink_to("new.csv")
    outputs = ["--out", tmp_path / "new.csv", "--report", tmp_path / "link"]
    assert "same file" in polarloc("loops", sequence, *outputs, code=1).stderr
    assert "same file" in polarloc("loops", sequence, "--report", "/dev/stdout", code=1).stderr


def test_a_replaced_file_retains_its_link_and_permissions(sequence, tmp_path):
    output = tmp_path / "private.csv"
    output.touch(mode=0o600)
    (tmp_path / "link").symlink_to(output)
    polarloc("loops", sequence, "--out", tmp_path / "link")
    assert len(parse_csv_rows(output.read_text())) == 3
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("subcommand", ["loops", "locate"])
def test_outputs_are_unchanged_when_every_scan_fails(subcommand, site_map, sequence, tmp_path):
    outputs = [tmp_path / "matches.csv", tmp_path / "report.json"]
    command = [subcommand, *([site_map] if subcommand == "locate" else []), sequence]
    command += ["--out", outputs[0], "--report", outputs[1]]
    polarloc(*command)
    original_texts = [output.read_text() for output in outputs]
    for scan in sequence.glob("*.bin"):
        scan.write_bytes(b"truncated")
    polarloc(*command, code=1)
    assert [output.read_text() for output in outputs] == original_texts


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("program", [COMMAND, [sys.executable, "-m", "polarloc"]])
def test_a_signal_leaves_no_temporary_file(program, signal_number, sequence, tmp_path):
    output_directory = tmp_path / "outputs"
    output_directory.mkdir()
    for i in range(3, 3000):
        (sequence / f"{i:06}.bin").symlink_to(sequence / "000000.bin")
    outputs = ["--out", output_directory / "a.csv", "--report", output_directory / "a.html"]
    with subprocess.Popen(
        [*program, "loops", sequence, *outputs],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and len(list(output_directory.iterdir())) < 2:
            time.sleep(0.01)
        process.send_signal(signal_number)
    assert process.returncode == -signal_number
    assert not list(output_directory.iterdir())


def test_a_write_error_names_its_cause(sequence, tmp_path):
    assert "No space left" in polarloc("loops", sequence, "--out", "/dev/full", code=1).stderr
    result = run_with_limit(
        resource.RLIMIT_FSIZE, 2000, "loops", sequence, "--report", tmp_path / "a"
    )
    assert (result.returncode, list(tmp_path.glob("a*"))) == (1, [])
    assert "a: cannot be written: File too large" in result.stderr


def test_exhausted_memory_is_reported(tmp_path):
    if b"san.so" in subprocess.check_output(["ldd", *COMMAND]):
        pytest.skip("a sanitizer reserves more memory than the limit")
    with (tmp_path / "large.bin").open("wb") as stream:
        stream.truncate(16 * 9_000_000)
    result = run_with_limit(resource.RLIMIT_DATA, 100 << 20, "info", tmp_path / "large.bin")
    assert result.returncode == 1
    assert "out of memory" in result.stderr
