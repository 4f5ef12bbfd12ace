"""The library's pipeline gives what the commands give."""

import json
import re
import subprocess
import sys

import numpy as np
import polarloc
import pytest
from bag_writer import rigid, write_sequence_bag
from conftest import ROOT, parse_csv_rows, read_simulated_sequence
from conftest import polarloc as run_command

SCAN_PERIOD = 0.25


@pytest.fixture(scope="module")
def sparse_sequence(road_directory, tmp_path_factory):
    """A road both ways, in scans of 1,500 points with times and with the skew of their motion."""
    directory = tmp_path_factory.mktemp("sparse")
    (scans, poses), (more_scans, more_poses) = (
        read_simulated_sequence(road_directory / way) for way in ("out", "back")
    )
    scans, poses = scans + more_scans, np.concatenate([poses, more_poses])
    random = np.random.default_rng(1)
    for index, scan in enumerate(scans):
        points = scan[random.choice(len(scan), 1500, replace=False)]
        points[:, 3] = (np.arctan2(points[:, 1], points[:, 0]) + np.pi) / (2 * np.pi) * 0.1
        points[:, 0] -= points[:, 3] * 3 / SCAN_PERIOD
        header = "FIELDS x y z time\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 1500\nDATA binary\n"
        (directory / f"{index:03}.pcd").write_bytes(header.encode() + points.tobytes())
    times = np.arange(len(scans)) * SCAN_PERIOD
    times[-len(more_scans) :] += 60
    np.savetxt(directory / "times.txt", times)
    np.savetxt(directory / "poses.txt", poses[:, :3].reshape(-1, 12))
    return directory


def list_accepted(rows):
    columns = ("query", "match", "x", "y", "z")
    return [[float(row[name]) for name in columns] for row in rows if row["accepted"] == "1"]


def test_the_python_example_gives_the_rows_of_the_command(sparse_sequence):
    odometry = sparse_sequence / "poses.txt"
    expected, not_deskewed, not_accumulated = (
        list_accepted(parse_csv_rows(run_command("loops", sparse_sequence, *options).stdout))
        for options in (["--odometry", odometry], ["--odometry", odometry, "--deskewed"], [])
    )
    assert len(expected) >= 25
    assert expected not in (not_deskewed, not_accumulated)
    example = [sys.executable, ROOT / "examples/close_loops.py", sparse_sequence, odometry]
    lines = subprocess.check_output(example, text=True).splitlines()
    actual = [[float(word) for word in re.sub("revisits|at", "", line).split()] for line in lines]
    assert np.array(actual) == pytest.approx(np.array(expected), abs=1e-4)


def test_the_run_loop_gives_the_commands_rows_statistics_and_graph(sparse_sequence, tmp_path):
    odometry = sparse_sequence / "poses.txt"
    options = ["--odometry", odometry, "--statistics", "--g2o", tmp_path / "expected.g2o"]
    rows = parse_csv_rows(run_command("loops", sparse_sequence, *options).stdout)
    reader = polarloc.ScanReader(sparse_sequence, odometry=odometry)
    results, graph = [], polarloc.G2oGraph(reader.stamps)
    detector = polarloc.detect_loops(polarloc.ScanPipeline(reader), results.append)
    assert len(detector) == len(reader)
    names = polarloc.list_statistic_names()
    assert list(rows[0])[-len(names) :] == names
    assert any(row[names[-1]] for row in rows)
    for result, row in zip(results, rows, strict=True):
        (match,) = result.matches
        assert (result.index, match.reason) == (int(row["query"]), row["reason"])
        statistics = {name: float(row[name]) for name in names if row[name]}
        assert match.statistics == pytest.approx(statistics, rel=1e-5)
        graph.add_loop(result.index, match)
    graph.save(tmp_path / "actual.g2o")
    assert (tmp_path / "actual.g2o").read_text() == (tmp_path / "expected.g2o").read_text()


def test_locate_frames_reports_an_unreadable_scan_and_continues(road_directory, tmp_path):
    (tmp_path / "empty.bin").touch()
    files = [tmp_path / "empty.bin", road_directory / "back/scans/000020.bin"]
    site, results = polarloc.Map.open(road_directory / "site.map"), []
    pipeline = polarloc.ScanPipeline(polarloc.ScanReader(files), site.model, thread_count=1)
    polarloc.locate_frames(site, pipeline, results.append, match_count=2)
    assert (results[0].description, results[0].matches) == (None, [])
    assert "empty.bin" in results[0].error
    assert len(results[1].matches) == 2
    hypothesis, _ = site.find_hypotheses(results[1].description, count=2)
    assert hypothesis.score == pytest.approx(results[1].matches[0].score)
    assert hypothesis.log_odds > 0
    with pytest.raises(ZeroDivisionError):
        pipeline.run(lambda result: 1 / 0)


def test_a_reader_opens_a_bag(road_directory, tmp_path):
    scans, poses = (values[:4] for values in read_simulated_sequence(road_directory / "out"))
    write_sequence_bag(tmp_path / "drive.mcap", scans, poses)
    reader = polarloc.ScanReader(tmp_path / "drive.mcap", odometry="/odom")
    assert np.array_equal(reader.read_frame(2).points, scans[2])
    assert reader.stamps[2].T_odometry_sensor == pytest.approx(poses[2], abs=1e-4)
    assert reader.read_poses() == pytest.approx(poses, abs=1e-4)


def test_a_frame_keeps_its_point_times():
    point_times = polarloc.convert_point_times(np.array([0, 10**8]), 5 * 10**9)
    frame = polarloc.Frame(polarloc.Stamp(5 * 10**9), np.ones((2, 3)), point_times)
    assert polarloc.Preprocessor().process(frame).point_times == pytest.approx([0, 0.1])
    assert frame.points.tolist() == [[1, 1, 1, 0]] * 2
    with pytest.raises(polarloc.Error, match="point_times"):
        polarloc.Frame(frame.stamp, np.ones((5, 3)), point_times)


def test_register_scans_finds_the_relative_pose(road_directory):
    scans, poses = read_simulated_sequence(road_directory / "out")
    model = polarloc.Model.shipped()
    target, source = model.describe(scans[10]), model.describe(scans[11])
    expected = np.linalg.inv(poses[10]) @ poses[11]
    for initial_guess in (None, expected @ rigid([0, 0, 0.03], [0.5, 0, 0])):
        registration = polarloc.register_scans(target, source, initial_guess)
        assert registration.T_target_source == pytest.approx(expected, abs=0.15)
    assert not source.is_radar
    assert source.points.shape[1] == 3
    assert abs(np.median(source.ground_points[:, 2])) < 0.5 < source.T_ground_sensor[2, 3]
    assert model.is_compatible_with(polarloc.RadarModel.shipped().lidar)


def test_options_are_readable():
    query = polarloc.QueryOptions(threshold=0.7, near=(1, 2))
    assert (query.threshold, query.candidates, query.near, query.radius) == (0.7, 5, [1, 2], 50)
    loop = polarloc.LoopOptions(gap_metres=3)
    assert (loop.gap_seconds, loop.gap_metres, loop.drift) == (30, 3, 0.1)
    assert (polarloc.Stamp(7).time_ns, polarloc.Stamp(7).T_odometry_sensor) == (7, None)


def test_closing_a_map_releases_its_file(tmp_path):
    def is_open():
        descriptors = tmp_path.joinpath("/proc/self/fd").iterdir()
        return any(link.resolve() == tmp_path / "site.map" for link in descriptors)

    site = polarloc.Map.create(tmp_path / "site.map")
    assert is_open()
    site.close()
    site.close()
    assert not is_open()
    for call in (site.places, lambda: polarloc.Track(site)):
        with pytest.raises(polarloc.Error, match="closed"):
            call()


def test_eval_counts_a_match_on_another_floor_as_false(road_directory, tmp_path):
    (tmp_path / "scans").symlink_to(road_directory / "back/scans")
    poses = read_simulated_sequence(road_directory / "back")[1]
    poses[:, 2, 3] += 3
    np.savetxt(tmp_path / "poses.txt", poses[:, :3].reshape(-1, 12))
    scores = json.loads(
        run_command("eval", tmp_path, "--map", road_directory / "out", "--json").stdout
    )
    assert scores["revisits"] == 0
    assert scores["false_matches"] > 0.9 * scores["queries"]


@pytest.mark.parametrize(
    "command_line",
    [
        "loops absent --odometry absent --g2o absent.g2o",
        "map absent --out absent.map",
        "locate absent absent --odometry absent --g2o absent.g2o",
        "eval absent",
        "info absent",
        "simulate --out absent/absent",
    ],
)
def test_every_numeric_option_rejects_values_that_are_not_finite_or_negative(command_line):
    signed_options = {"--up", "--near", "--elevations", "--lane", "--roll", "--pitch"}
    help_text = run_command(command_line.split()[0], "--help").stdout
    options = re.findall(r"(--[\w-]+) \[?(?:FLOAT|U?INT)(,FLOAT)?", help_text)
    assert options
    for name, is_pair in options:
        value_count = {"--up": 3, "--near": 2, "--elevations": 2}.get(name, 2 if is_pair else 1)
        for value in ["nan", "inf"] + ([] if name in signed_options else ["-1"]):
            values = [value] * value_count
            arguments = [name, *values] if name == "--elevations" else [name, ",".join(values)]
            if name == "--radius":
                arguments.append("--near=0,0")
            error = run_command(*command_line.split(), *arguments, code=2).stderr
            assert name in error, (value, error)
            assert value in error, error
