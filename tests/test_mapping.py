import json
import shutil
import signal
import subprocess
import sys
import time

import laspy
import numpy as np
import polarloc as library
import pytest
from bag_writer import rigid, write_sequence_bag
from conftest import BUILD, ROOT, polarloc, read_simulated_sequence
from evo.tools.file_interface import read_tum_trajectory_file
from PIL import Image
from pypcd4 import PointCloud
from scipy.spatial import KDTree
from stand_ins import simulate_road, write_round_trip
from test_map_builder import downgrade_to_format_1

OTHER_FRAME = rigid([0, 0, 2.1], [310, -120, 7])
OUTPUT_NAMES = {"cloud.pcd", "graph.g2o", "poses-0.tum", "poses-0.txt", "site.map"}


def read_poses(file):
    rows = np.loadtxt(file).reshape(-1, 3, 4)
    return np.concatenate([rows, np.tile([0, 0, 0, 1], (len(rows), 1, 1))], axis=1)


def write_poses(file, poses):
    np.savetxt(file, poses[:, :3].reshape(-1, 12))
    return file


def list_map_poses(file):
    return np.array([place.T_world_sensor for place in library.Map.open(file).places()])


def compute_max_error(poses, expected):
    return np.linalg.norm((poses - expected)[:, :3, 3], axis=1).max()


def add_drift(poses, radians_per_step):
    drifted = [poses[0]]
    for step in np.linalg.solve(poses[:-1], poses[1:]):
        drifted.append(drifted[-1] @ step @ rigid([0, 0, radians_per_step], [0, 0, 0]))
    return np.array(drifted)


def build_map(sequence, poses, file):
    return polarloc(
        "map", sequence, "--poses", write_poses(file.with_suffix(".txt"), poses), "--out", file
    )


def transform_scans(scans, poses):
    return np.vstack([s[:, :3] @ p[:3, :3].T + p[:3, 3] for s, p in zip(scans, poses, strict=True)])


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """Both directions of a road, their round trip, another sensor on it, and another world."""
    directory = tmp_path_factory.mktemp("road")
    simulate_road(directory)
    write_round_trip(directory, directory / "trip")
    small = ["simulate", "--spacing", 3, "--columns", 384]
    other_sensor = ["--beams", 16, "--elevations", -15, 15, "--height", 1.2, "--visit", 2]
    polarloc(*small, "--world", "suburb", "--length", 75, *other_sensor, "--out", directory / "low")
    polarloc(*small, "--seed", 9, "--length", 45, "--beams", 32, "--out", directory / "town")
    for name in ("out", "town"):
        polarloc("map", directory / name, "--out", directory / f"{name}.map")
    return directory


@pytest.fixture(scope="module")
def sessions(road):
    """The process and the output directory of four sessions, of which the third overlaps none."""
    inputs = [road / name for name in ("out", "back", "town", "low")]
    output = road / "sessions"
    options = ["--out", output, "--report", output / "report.json", "--voxel-size", 0.5]
    return polarloc("optimize", *inputs, *options, code=3), output


def test_sessions_come_out_in_the_frame_of_the_first(road, sessions):
    process, output = sessions
    assert "town (sequence 2) was left out, since there is no overlap" in process.stderr
    assert not (output / "poses-2.txt").exists()
    T_first_world = np.linalg.inv(read_poses(road / "out/poses.txt")[0])
    all_poses = []
    for index, name in [(0, "out"), (1, "back"), (3, "low")]:
        poses = read_poses(output / f"poses-{index}.txt")
        assert compute_max_error(poses, T_first_world @ read_poses(road / name / "poses.txt")) < 1
        tum = read_tum_trajectory_file(output / f"poses-{index}.tum")
        assert np.array(tum.poses_se3) == pytest.approx(poses, abs=1e-5)
        assert tum.timestamps == pytest.approx(np.loadtxt(road / name / "times.txt"))
        all_poses.append(poses)
    site = library.Map.open(output / "site.map")
    assert [session.name for session in site.list_sessions()] == ["out", "back", "low"]
    assert site.places()[1].name == "000001.bin"
    expected = np.concatenate(all_poses)[[place.id for place in site.places()]]
    assert list_map_poses(output / "site.map") == pytest.approx(expected, abs=1e-6)


def test_the_cloud_has_one_point_for_each_occupied_voxel(road, sessions):
    output = sessions[1]
    cloud = PointCloud.from_path(output / "cloud.pcd").numpy(("x", "y", "z"))
    points = []
    for index, name in [(0, "out"), (1, "back"), (3, "low")]:
        scans = [np.fromfile(f, "f4").reshape(-1, 4) for f in sorted(road.glob(f"{name}/scans/*"))]
        scans = [scan[np.linalg.norm(scan[:, :3], axis=1) >= 2] for scan in scans]
        points.append(transform_scans(scans, read_poses(output / f"poses-{index}.txt")))
    points = np.vstack(points)
    keys = np.floor(points / 0.5).astype(np.int64) @ [1, 1 << 20, 1 << 40]
    expected = points[np.unique(keys, return_index=True)[1]]
    assert len(cloud) == pytest.approx(len(expected), abs=3)
    assert np.quantile(KDTree(expected).query(cloud)[0], 0.999) < 1e-4


def test_the_report_shows_the_sessions_apart_and_then_together(sessions, tmp_path):
    report_file = sessions[1] / "report.json"
    first, second, left_out, _ = json.loads(report_file.read_text())["sessions"]
    assert "no overlap" in left_out["rejection"]

    def compute_distance(stage):
        tree = KDTree(np.reshape(first[stage]["points"], (-1, 2)))
        return tree.query(np.reshape(second[stage]["points"], (-1, 2)))[0].mean()

    assert compute_distance("after") < compute_distance("before") / 3
    command = [sys.executable, ROOT / "examples/draw_map.py", report_file, tmp_path / "map.png"]
    subprocess.run(command, check=True)
    assert len(Image.open(tmp_path / "map.png").getcolors()) > 6


def test_drift_is_reported_by_map_and_info_and_removed_by_optimize(road, tmp_path):
    truth = read_poses(road / "trip/poses.txt")
    odometry = add_drift(truth, 0.001)
    assert compute_max_error(odometry, truth) > 6
    assert "disagree" not in build_map(road / "trip", truth, tmp_path / "exact.map").stderr
    assert "polarloc optimize" in build_map(road / "trip", odometry, tmp_path / "drift.map").stderr
    assert "passes disagree" in polarloc("info", tmp_path / "drift.map").stdout

    output = tmp_path / "output"
    options = ["--odometry", tmp_path / "drift.txt", "--out", output, "--cloud-format", "laz"]
    polarloc("optimize", road / "trip", *options, "--voxel-size", 1)
    poses = read_poses(output / "poses-0.txt")
    assert poses[0] == pytest.approx(odometry[0], abs=1e-5)
    assert compute_max_error(poses, truth) < 0.5
    assert "disagree" not in polarloc("info", output / "site.map").stdout
    assert KDTree(laspy.read(output / "cloud.laz").xyz).query(truth[:, :3, 3])[0].max() < 4


def test_an_interrupted_run_resumes_and_an_unreadable_scan_gets_a_pose(road, tmp_path):
    sequence, output = shutil.copytree(road / "out", tmp_path / "out"), tmp_path / "output"
    (sequence / "scans/000030.bin").write_bytes(b"abc")

    def interrupt(progress):
        if progress.done_count == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.optimize_sequences(
            [library.ScanReader(sequence)], output, progress_callback=interrupt
        )
    assert [file.name for file in output.iterdir()] == ["checkpoint.partial"]
    stderr = polarloc("optimize", sequence, "--out", output, code=3).stderr
    assert "resumed after 20 scans" in stderr
    assert "000030.bin" in stderr
    assert {file.name for file in output.iterdir()} == OUTPUT_NAMES
    truth = read_poses(road / "out/poses.txt")
    assert compute_max_error(truth[0] @ read_poses(output / "poses-0.txt"), truth) < 1


def test_ctrl_c_saves_a_checkpoint_that_other_settings_do_not_use(road, tmp_path):
    line = ["optimize", road / "trip", "--out", tmp_path, "--cloud-format", "none"]
    with subprocess.Popen([BUILD / "bin/polarloc", *line]) as process:
        while process.poll() is None and not list(tmp_path.glob("checkpoint.partial/*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert not (tmp_path / "site.map").exists()
    assert "resumed" not in polarloc(*line, "--odometry", road / "trip/poses.txt").stderr


def test_a_bag_is_optimized_through_the_python_api(road, tmp_path):
    scans, truth = (values[:12] for values in read_simulated_sequence(road / "out"))
    write_sequence_bag(tmp_path / "drive.mcap", scans, truth)
    reader = library.ScanReader(tmp_path / "drive.mcap")
    result = library.optimize_sequences([reader], tmp_path / "output")
    (session,) = result.sessions
    assert (session.name, session.rejection, session.gap_indices) == ("drive.mcap", "", [])
    assert compute_max_error(truth[0] @ session.poses, truth) < 0.2
    assert result.graph.to_text() == (tmp_path / "output/graph.g2o").read_text()


def test_optimize_rejects_outputs_that_would_lose_data(road, tmp_path):
    def get_error(*options):
        return polarloc("optimize", road / "town", *options, code=1).stderr

    odometry = shutil.copy(road / "town/poses.txt", tmp_path / "poses-0.txt")
    assert "--force" in get_error("--out", tmp_path)
    assert "overwrite the input" in get_error("--out", tmp_path, "--odometry", odometry, "--force")
    assert "is an input too" in get_error("--out", road / "town", "--force")
    assert "not a directory" in get_error("--out", odometry)
    assert "once for each" in get_error("--out", tmp_path, *["--odometry", odometry] * 2)
    assert [file.name for file in tmp_path.iterdir()] == ["poses-0.txt"]


def test_merge_aligns_format_1_maps_and_corrects_their_drift(road, tmp_path):
    truth = read_poses(road / "back/poses.txt")
    drifted = add_drift(truth, 0.0015)
    assert compute_max_error(drifted, truth) > 3
    first, second = shutil.copy(road / "out.map", tmp_path / "out.map"), tmp_path / "back.map"
    build_map(road / "back", OTHER_FRAME @ drifted, second)
    for file in (first, second):
        downgrade_to_format_1(file)
    input_bytes = first.read_bytes(), second.read_bytes()
    merged = tmp_path / "site.map"
    polarloc("merge", first, second, "--out", merged)
    assert (first.read_bytes(), second.read_bytes()) == input_bytes
    poses, first_poses = list_map_poses(merged), list_map_poses(first)
    assert np.array_equal(poses[: len(first_poses)], first_poses)
    assert compute_max_error(poses[len(first_poses) :], truth) < 0.15

    assert "exists already" in polarloc("merge", first, second, "--out", merged, code=1).stderr
    assert "input" in polarloc("merge", first, second, "--out", first, "--force", code=1).stderr
    assert "back.map" in polarloc("edit", merged, "--remove-session", "absent", code=1).stderr
    polarloc("edit", merged, "--remove-session", "back.map")
    assert np.array_equal(list_map_poses(merged), first_poses)
    assert len(json.loads(polarloc("info", merged, "--json").stdout)["sessions"]) == 1


def copy_places(source_file, target, ids, T_new_world=None):
    source = library.Map.open(source_file)
    entries = []
    for i in ids:
        place, description = source.entry(i, source.model)
        pose = place.T_world_sensor if T_new_world is None else T_new_world @ place.T_world_sensor
        entries.append(
            (library.Place(len(target) + len(entries), T_world_sensor=pose), description)
        )
    target.add(entries)
    return target


def test_a_map_joins_through_a_later_input(road, tmp_path):
    files = [tmp_path / f"{name}.map" for name in ("start", "end", "middle")]
    parts = [(range(8), None), (range(40, 48), OTHER_FRAME), (range(4, 44), OTHER_FRAME)]
    for file, (ids, frame) in zip(files, parts, strict=True):
        copy_places(road / "out.map", library.Map.create(file), ids, frame).close()
    _, end, middle = library.merge_maps(files, tmp_path / "site.map")
    assert (middle.id_offset, end.id_offset) == (8, 48)
    expected = read_poses(road / "out/poses.txt")[[*range(8), *range(4, 44), *range(40, 48)]]
    assert compute_max_error(list_map_poses(tmp_path / "site.map"), expected) < 0.6


def test_merge_rejects_maps_without_overlap_or_poses(road, tmp_path):
    def get_error(file):
        return polarloc("merge", road / "out.map", file, "--out", tmp_path / "a", code=1).stderr

    assert "town.map: cannot be merged, since there is no overlap" in get_error(road / "town.map")
    polarloc("map", road / "town/scans", "--out", tmp_path / "bare.map")
    assert "bare.map: has no poses" in get_error(tmp_path / "bare.map")
    assert [file.name for file in tmp_path.iterdir()] == ["bare.map"]


def test_an_overlap_that_exists_twice_is_ambiguous(road):
    single = copy_places(road / "out.map", library.Map.in_memory(), range(12), OTHER_FRAME)
    double = copy_places(road / "out.map", library.Map.in_memory(), range(12))
    alignment = library.align_maps(double, single)
    assert alignment.status == "aligned"
    assert alignment.T_reference_other == pytest.approx(np.linalg.inv(OTHER_FRAME), abs=0.3)
    copy_places(road / "out.map", double, range(12), rigid([0, 0, 0], [1000, 0, 0]))
    assert library.align_maps(double, single).status == "ambiguous"
    assert library.align_maps(single, double).status == "ambiguous"
    assert library.find_pass_disagreement(double) is None


@pytest.mark.parametrize("offset", [[0, 0, 0], [5e5, 5.4e6, 300]])
def test_export_writes_the_scanned_surfaces_in_every_format(road, tmp_path, offset):
    scans, poses = (values[:6] for values in read_simulated_sequence(road / "out"))
    frame = rigid([0, 0, 0], offset)
    file = tmp_path / "site.map"
    copy_places(road / "out.map", library.Map.create(file), range(6), frame).close()
    polarloc("export", file, "--cloud", tmp_path / "a.pcd", "--trajectory", tmp_path / "a.txt")
    assert read_poses(tmp_path / "a.txt") == pytest.approx(frame @ poses, abs=1e-5, rel=0)
    cloud = PointCloud.from_path(tmp_path / "a.pcd").numpy(("x", "y", "z"))
    assert len(cloud) > 5000
    assert KDTree(transform_scans(scans, frame @ poses)).query(cloud)[0].max() < 0.06
    for name in ("a.las", "a.laz"):
        assert library.export_cloud(library.Map.open(file), tmp_path / name) == len(cloud)
        las = laspy.read(tmp_path / name)
        assert np.abs(las.xyz - cloud).max() < 1e-3
        assert las.header.maxs == pytest.approx(cloud.max(0), abs=2e-3, rel=0)
    assert "--force" in polarloc("export", file, "--cloud", tmp_path / "a.pcd", code=1).stderr
    assert ".laz" in polarloc("export", file, "--cloud", tmp_path / "a.xyz", code=1).stderr
    assert "times" in polarloc("export", file, "--trajectory", tmp_path / "a.tum", code=1).stderr
    assert "input" in polarloc("export", file, "--trajectory", file, "--force", code=1).stderr


def test_dask_builds_the_map_that_one_process_does(road, tmp_path):
    example = [sys.executable, ROOT / "examples/build_map_on_dask.py"]
    options = ["--workers", "2", "--shard-size", "20"]
    subprocess.run([*example, road / "out", tmp_path / "site.map", *options], check=True)
    assert [file.name for file in tmp_path.iterdir()] == ["site.map"]

    def list_contents(file):
        site = library.Map.open(file)
        entries = [site.entry(place.id, site.model) for place in site.places()]
        return [(s.first_id, s.last_id) for s in site.list_sessions()] + [
            (p.id, p.name, p.time_ns, *map(np.ndarray.tobytes, [p.T_world_sensor, d.descriptor]))
            for p, d in entries
        ]

    assert list_contents(tmp_path / "site.map") == list_contents(road / "out.map")
    for file in (tmp_path / "site.map", road / "out.map"):
        polarloc("export", file, "--cloud", tmp_path / f"{file.stem}.pcd")
    assert (tmp_path / "site.pcd").read_bytes() == (tmp_path / "out.pcd").read_bytes()
