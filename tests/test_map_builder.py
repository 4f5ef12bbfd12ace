import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess

import numpy as np
import polarloc as library
import pytest
import writers
from conftest import BUILD, ROOT, polarloc, read_simulated_sequence


def copy_sequence(source, target, count=12, T_new_world=None):
    (target / "scans").mkdir(parents=True)
    for scan in sorted(source.glob("scans/*"))[:count]:
        shutil.copy(scan, target / "scans")
    np.savetxt(target / "times.txt", np.loadtxt(source / "times.txt")[:count])
    poses = read_simulated_sequence(source)[1][:count]
    poses = poses if T_new_world is None else T_new_world @ poses
    np.savetxt(target / "poses.txt", poses[:, :3].reshape(-1, 12))
    return target


def list_ids(file):
    return [place.id for place in library.Map.open(file).places()]


def list_sessions(file):
    return [(s.name, s.first_id, s.last_id) for s in library.Map.open(file).list_sessions()]


def downgrade_to_format_1(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(
            """CREATE TABLE imports (key TEXT PRIMARY KEY, first_id INTEGER, last_id INTEGER);
            INSERT INTO imports SELECT 'old' || first_id, first_id, last_id FROM sessions;
            PRAGMA user_version = 1;"""
        )
        for table in [
            "sessions",
            "content_hashes",
            "cloud_tiles",
            "viewpoints",
            "loop_motion",
            "commit_state",
        ]:
            database.execute(f"DROP TABLE {table}")


@pytest.fixture
def sequence(road_directory, tmp_path):
    return copy_sequence(road_directory / "out", tmp_path / "monday")


@pytest.fixture
def site_map(sequence, tmp_path):
    polarloc("map", sequence, "--out", tmp_path / "site.map")
    return tmp_path / "site.map"


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("broken_id", [0, 3, 6])
def test_poses_are_assigned_by_id_after_a_scan_is_repaired(broken_id, timed, sequence, tmp_path):
    file, scan = tmp_path / "site.map", sequence / f"scans/{broken_id:06}.bin"
    scan_bytes = scan.read_bytes()
    scan.write_bytes(b"truncated")
    polarloc("map", sequence, "--out", file, code=3)
    scan.write_bytes(scan_bytes)
    polarloc("map", sequence, "--out", file, "--append")
    assert list_ids(file) == [*(i for i in range(12) if i != broken_id), broken_id]
    rows = np.loadtxt(sequence / "poses.txt")
    rows[:, 3] = np.arange(12)
    times = np.loadtxt(sequence / "times.txt")
    np.savetxt(tmp_path / "new.txt", np.c_[times, rows] if timed else rows)
    polarloc("edit", file, "--poses", tmp_path / "new.txt")
    for place in library.Map.open(file).places():
        assert place.T_world_sensor[0, 3] == pytest.approx(place.id, abs=1e-4)


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_copied_and_touched_sequence_adds_nothing(format_version, sequence, site_map, tmp_path):
    if format_version == 1:
        downgrade_to_format_1(site_map)
    original_bytes = site_map.read_bytes()
    copy = shutil.copytree(sequence, tmp_path / "copy")
    for file in copy.rglob("*"):
        os.utime(file, (0, 0))
    for options in ([], ["--force"]):
        polarloc("map", copy, "--out", site_map, "--append", *options)
        assert site_map.read_bytes() == original_bytes


def test_renamed_scans_are_recognised_and_only_new_ones_are_added(
    road_directory, site_map, tmp_path
):
    longer = copy_sequence(road_directory / "out", tmp_path / "longer", count=15)
    for scan in list(longer.glob("scans/*")):
        scan.rename(scan.with_name("scan" + scan.name))
    polarloc("map", longer, "--out", site_map, "--append")
    assert list_ids(site_map) == [*range(12), 24, 25, 26]


def test_other_scans_with_the_same_names_and_times_are_added(road_directory, tmp_path):
    file = tmp_path / "site.map"
    for direction, options in (("out", []), ("back", ["--append"]), ("back", ["--append"])):
        (tmp_path / direction).mkdir(exist_ok=True)
        for scan in sorted(road_directory.glob(f"{direction}/scans/*"))[:5]:
            shutil.copy(scan, tmp_path / direction)
        polarloc("map", tmp_path / direction, "--out", file, *options)
    assert list_ids(file) == list(range(10))
    assert list_sessions(file) == [("out", 0, 4), ("back", 5, 9)]


@pytest.mark.parametrize("direction", ["out", "back"])
@pytest.mark.parametrize("offset", [([1000, 0, 0], [0, 0, 0]), ([0, 0, 6], [0, 0, 40])])
def test_another_world_frame_needs_force(direction, offset, road_directory, tmp_path):
    file = shutil.copy(road_directory / "site.map", tmp_path / "site.map")
    original_bytes, original_count = file.read_bytes(), len(list_ids(file))
    shifted = copy_sequence(
        road_directory / direction, tmp_path / "shifted", 12, writers.transform(*offset)
    )
    command = ["map", shifted, "--out", file, "--append"]
    assert "another world frame" in polarloc(*command, code=1).stderr
    assert file.read_bytes() == original_bytes
    for options in (["--force"], ["--force"], []):
        polarloc(*command, *options)
        assert len(list_ids(file)) == original_count + 12


def test_a_session_without_poses_or_without_overlap_needs_no_force(
    road_directory, site_map, tmp_path
):
    unposed = copy_sequence(road_directory / "back", tmp_path / "unposed", count=50)
    (unposed / "poses.txt").unlink()
    polarloc("map", unposed, "--out", site_map, "--append")
    polarloc("simulate", "--length", 20, "--beams", 32, "--seed", 7, "--out", tmp_path / "other")
    polarloc("map", tmp_path / "other", "--out", site_map, "--append")
    assert [session[0] for session in list_sessions(site_map)] == ["monday", "unposed", "other"]


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_a_partial_map_of_another_input_is_not_deleted(options, road_directory, site_map, tmp_path):
    partial = site_map.rename(tmp_path / "new.map.partial")
    original_bytes = partial.read_bytes()
    for source, message in (
        (road_directory / "back", "another input"),
        (partial, "overwrite the input"),
    ):
        command = ["map", source, "--out", tmp_path / "new.map", *options]
        assert message in polarloc(*command, code=1).stderr
        assert partial.read_bytes() == original_bytes


def test_sessions_survive_copying_and_merging(road_directory, site_map, tmp_path):
    polarloc(
        "map",
        copy_sequence(road_directory / "back", tmp_path / "back"),
        "--out",
        site_map,
        "--append",
    )
    polarloc("edit", site_map, "--remove", 3)
    polarloc("map", site_map, "--out", tmp_path / "copy.map")
    assert list_ids(tmp_path / "copy.map") == list_ids(site_map)
    assert list_sessions(tmp_path / "copy.map") == [("monday", 0, 11), ("back", 12, 23)]
    merged = shutil.copy(ROOT / "tests/data/format-1.map", tmp_path / "merged.map")
    for source in (site_map, tmp_path / "copy.map", tmp_path / "back"):
        polarloc("map", source, "--out", merged, "--append", "--force")
    assert list_sessions(merged) == [("", 0, 2), ("monday", 3, 13), ("back", 14, 25)]
    assert list_ids(merged) == list(range(26))


def test_an_exception_in_the_callback_stops_a_build_that_then_resumes(long_sequence, tmp_path):
    def cancel_build(progress, error):
        if progress.added_count == 70:
            raise KeyError(error)

    file, reader = tmp_path / "site.map", library.ScanReader(long_sequence)
    with pytest.raises(KeyError):
        library.build_map_file(file, reader, progress_callback=cancel_build)
    assert [path.name for path in tmp_path.iterdir()] == ["site.map.partial"]
    result = library.build_map_file(file, reader)
    assert (result.existing_count, result.added_count) == (64, 136)
    assert list_ids(file) == list(range(200))


def test_build_map_in_python_names_its_session_and_reports_errors(sequence):
    (sequence / "scans/000002.bin").write_bytes(b"truncated")
    site, errors = library.Map.in_memory(), []
    options = library.BuildOptions(session_name="first", sensor="32 beams")
    result = library.build_map(
        site, library.ScanReader(sequence), options, lambda _, e: errors.append(e)
    )
    assert (result.added_count, result.posed_count, result.failed_count) == (11, 11, 1)
    assert ["000002.bin" in error for error in errors if error] == [True]
    assert [(s.name, s.sensor) for s in site.list_sessions()] == [("first", "32 beams")]
    assert library.assign_trajectory(site, sequence / "poses.txt") == 11
    assert library.build_map(library.Map.in_memory(), site).added_count == 11


def test_a_second_build_is_rejected_and_a_signal_leaves_only_the_partial_map(
    long_sequence, tmp_path
):
    file = tmp_path / "site.map"
    arguments = ["map", long_sequence, "--out", file, "--threads", "1"]
    with subprocess.Popen([BUILD / "bin/polarloc", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "site.map.partial-journal").exists():
            pass
        process.send_signal(signal.SIGSTOP)
        try:
            assert "by another process" in polarloc(*arguments, code=1).stderr
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
    assert process.returncode == -signal.SIGTERM
    assert {path.name for path in tmp_path.iterdir()} <= {"site.map.partial"}
