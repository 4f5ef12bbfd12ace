import json
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polarloc
import pytest
from bag_writer import (
    DATATYPES,
    EPOCH,
    T_BASE_LIDAR,
    T_MAP_ODOM,
    Messages,
    new_bag,
    records_of,
    rigid,
    write_sequence_bag,
)
from conftest import ROOT, parse_csv_rows, read_simulated_sequence
from conftest import polarloc as native
from polarloc.bags import Bag
from stand_ins import simulate_road, write_round_trip

CONTAINERS = ["drive.bag", "drive.mcap", "drive.db3"]
SECOND = 10**9
REAL = Path(os.environ.get("POLARLOC_SHARED", ROOT.parent / "shared")) / "data/formats"
real_data = pytest.mark.skipif(not REAL.is_dir(), reason="no real data here")


def run_command(*arguments, code=0):
    line = [sys.executable, "-m", "polarloc", *map(str, arguments)]
    process = subprocess.run(line, capture_output=True, text=True, check=False)
    assert process.returncode == code, process.stderr
    return process


def list_matches(process):
    return [
        (row["match"], row["reason"], row["x"], row["qz"]) for row in parse_csv_rows(process.stdout)
    ]


def read_map_poses(file):
    return np.array([place.T_world_sensor for place in polarloc.Map.open(file).places()])


def create_marked_records(number):
    return records_of(np.array([[1, 2, 3, number]]))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """One simulated drive, as files and in each container."""
    directory = tmp_path_factory.mktemp("bags")
    simulate_road(directory)
    scans, poses = write_round_trip(directory, directory / "drive")
    for name in CONTAINERS:
        write_sequence_bag(directory / name, scans, poses)
    return directory


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_bag_gives_the_loops_and_the_map_of_its_files(directory, name, tmp_path):
    expected = list_matches(native("loops", directory / "drive"))
    assert sum(reason == "accepted" for _, reason, *_ in expected) >= 30
    assert list_matches(run_command("loops", directory / name)) == expected
    # A ROS 2 file can be named in place of its directory.
    file = next((directory / name).glob(f"*{Path(name).suffix}"), directory / name)
    run_command("map", file, "--out", tmp_path / "site.map")
    assert read_map_poses(tmp_path / "site.map") == pytest.approx(
        read_simulated_sequence(directory / "drive")[1], abs=1e-4
    )
    assert polarloc.Map.open(tmp_path / "site.map").places()[2].time_ns == EPOCH + 2 * SECOND


def test_the_other_commands_take_a_bag(directory, tmp_path):
    bag, ground_truth = directory / "drive.bag", read_simulated_sequence(directory / "drive")[1]
    run_command("map", bag, "--poses", "tf:map", "--out", tmp_path / "site.map")
    assert read_map_poses(tmp_path / "site.map") == pytest.approx(
        T_MAP_ODOM @ ground_truth, abs=1e-4
    )
    located = run_command("locate", tmp_path / "site.map", bag, "--odometry", "/odom")
    assert located.stderr == f"{len(ground_truth)} scans: {len(ground_truth)} accepted\n"
    info = json.loads(run_command("info", bag, "--json").stdout)
    assert (info["layout"], info["scans"], info["poses"]) == (
        "bag",
        len(ground_truth),
        len(ground_truth),
    )
    assert info["middle_scan"]["points"] > 5000
    scores = json.loads(run_command("eval", bag, "--json").stdout)
    assert (
        scores["recall"]
        == json.loads(native("eval", directory / "drive", "--json").stdout)["recall"]
    )
    run_command(
        "map", bag, "--poses", directory / "drive/poses.txt", "--out", tmp_path / "file.map"
    )
    assert read_map_poses(tmp_path / "file.map") == pytest.approx(ground_truth, abs=1e-4)
    assert (
        "/odom, tf:base, tf:odom, tf:map"
        in run_command("loops", bag, "--odometry", "/o", code=1).stderr
    )


def test_partial_odometry_without_tf(directory, tmp_path):
    scans, poses = read_simulated_sequence(directory / "out")
    bag, out = tmp_path / "partial.bag", tmp_path / "site.map"
    with new_bag(bag) as (messages, write):
        for i in range(6):
            time, base = EPOCH + i * SECOND, poses[i] @ np.linalg.inv(T_BASE_LIDAR)
            write("/points", time, messages.cloud(time, "lidar", records_of(scans[i] * (i != 3))))
            if 1 <= i <= 4:
                write("/odom", time, messages.odometry(time, "odom", "base", base))
    assert "--extrinsic" in run_command("map", bag, "--poses", "/odom", "--out", out, code=1).stderr
    info = run_command("info", bag, "--json")
    assert "--extrinsic" in info.stderr
    assert json.loads(info.stdout)["poses"] == 0
    np.savetxt(tmp_path / "mount.txt", T_BASE_LIDAR)
    options = ["--extrinsic", tmp_path / "mount.txt", "--odometry", "/odom", "--out", out]
    stderr = run_command("map", bag, *options, code=3).stderr
    assert "2 clouds from before or after the odometry" in stderr
    assert f"{EPOCH + 3 * SECOND}: has no valid point" in stderr
    assert read_map_poses(out) == pytest.approx(poses[[1, 2, 4]], abs=1e-4)


def test_several_cloud_topics_are_listed(directory, tmp_path):
    scan = records_of(read_simulated_sequence(directory / "out")[0][0])
    with new_bag(tmp_path / "two.db3") as (messages, write):
        for time, topic in enumerate(["/left", "/right", "/right"], EPOCH):
            write(topic, time, messages.cloud(time, "lidar", scan))
    for options in ([], ["--topic", "/top"]):
        assert (
            "/left, /right" in run_command("loops", tmp_path / "two.db3", *options, code=1).stderr
        )
    assert (
        len(parse_csv_rows(run_command("loops", tmp_path / "two.db3", "--topic", "/right").stdout))
        == 2
    )


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_truncated_bag_is_an_error_that_names_it(directory, name, tmp_path):
    file = next((directory / name).glob(f"*{Path(name).suffix}"), directory / name)
    (tmp_path / name).write_bytes(file.read_bytes()[:1_000_000])
    stderr = run_command("loops", tmp_path / name, "--out", tmp_path / "loops.csv", code=1).stderr
    assert stderr.startswith(f"polarloc: {tmp_path / name}: ")
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_without_rosbags_the_error_gives_the_remedy(directory):
    assert "polarloc[bags]" in native("loops", directory / "drive.bag", code=1).stderr
    script = "import sys; sys.modules['rosbags'] = None; from polarloc.__main__ import main; main()"
    line = [sys.executable, "-c", script, "loops", directory / "drive.bag"]
    assert "polarloc[bags]" in subprocess.check_output(line, stderr=subprocess.STDOUT, text=True)


def test_ctrl_c_ends_the_command_at_once(directory):
    # Its table is more than a pipe holds, so the command cannot have finished.
    line = [sys.executable, "-m", "polarloc", "locate", "--top", "20", "site.map", "drive.bag"]
    native("map", directory / "out", "--out", directory / "site.map")
    with subprocess.Popen(
        line,
        cwd=directory,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(timeout=20) == -signal.SIGINT
        finally:
            process.kill()


@pytest.mark.parametrize("name", CONTAINERS)
def test_clouds_are_in_stamp_order_under_random_access(name, tmp_path):
    random = np.random.default_rng(1)
    stamps = random.permutation(150).tolist()
    with new_bag(tmp_path / name) as (messages, write):
        for i, stamp in enumerate(stamps):  # Three at a time share a time of recording.
            write(
                "/points",
                EPOCH + i // 3,
                messages.cloud(EPOCH + stamp, "lidar", create_marked_records(stamp)),
            )
    with Bag(tmp_path / name) as bag, ThreadPoolExecutor(3) as pool:
        assert bag.times_ns == list(range(EPOCH, EPOCH + 150))
        assert [cloud[0, 3] for cloud in bag] == list(range(150))
        indices = random.integers(150, size=400).tolist()
        assert [cloud[0, 3] for cloud in pool.map(bag.__getitem__, indices)] == indices
        assert bag.poses() is None


def test_clouds_without_stamps_take_the_times_of_recording(tmp_path):
    with new_bag(tmp_path / "zero.bag") as (messages, write):
        for time in (EPOCH, EPOCH + 5):
            write("/points", time, messages.cloud(0, "lidar", create_marked_records(0)))
    with Bag(tmp_path / "zero.bag") as bag:
        assert bag.times_ns == [EPOCH, EPOCH + 5]


def test_tf_is_interpolated_and_followed_across_branches(tmp_path):
    dock = rigid([0.3, 0, 1], [4, 5, 6])
    with new_bag(tmp_path / "tf.mcap") as (messages, write):
        write("/tf_static", EPOCH, messages.tf(0, "base", "lidar", T_BASE_LIDAR))
        write("/tf_static", EPOCH, messages.tf(0, "odom", "dock", dock))
        for time, pose in {EPOCH: np.eye(4), EPOCH + SECOND: rigid([0, 0, 1], [8, 0, 0])}.items():
            write("/tf", time, messages.tf(time, "odom", "base", pose))
        for time in (EPOCH + SECOND // 4, EPOCH + 2 * SECOND):
            write("/points", time, messages.cloud(time, "/lidar", create_marked_records(0)))
    expected = rigid([0, 0, 0.25], [2, 0, 0]) @ T_BASE_LIDAR
    with Bag(tmp_path / "tf.mcap") as bag:
        assert bag.poses()[0] == pytest.approx(expected)
        assert np.isnan(bag.poses()[1]).all()
        assert bag.poses("tf:dock")[0] == pytest.approx(np.linalg.solve(dock, expected))
        with pytest.raises(polarloc.Error, match="no tf from moon to lidar"):
            bag.poses("tf:moon")


@pytest.mark.parametrize("seed", range(20))
def test_a_cloud_of_any_layout_gives_its_points(seed):
    random = np.random.default_rng(seed)
    names = random.permutation(["x", "y", "z", "intensity", "ring", "t"]).tolist()
    offsets = np.cumsum(random.integers(8, 12, 6)) - 8
    dtype = np.dtype({"names": names, "formats": random.choice(DATATYPES, 6), "offsets": offsets})
    height = int(random.integers(1, 5))
    points = random.integers(1, 127, (height * 7, 4))
    points[3, :3] = 0
    message = Messages().cloud(0, "", records_of(points, dtype), height, random.choice([0, 5]))
    assert np.array_equal(polarloc.read_cloud(message), np.delete(points, 3, 0))
    message.data = message.data[: -6 - dtype.itemsize]
    with pytest.raises(polarloc.Error, match="truncated"):
        polarloc.read_cloud(message)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"is_bigendian": True}, "big-endian"),
        ({"point_step": 8}, "beyond"),
        ({"fields": []}, "no field named x"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "limit"),
    ],
)
def test_an_inconsistent_cloud_is_rejected(change, cause):
    message = Messages().cloud(0, "", create_marked_records(0))
    vars(message).update(change)
    with pytest.raises(polarloc.Error, match=cause):
        polarloc.read_cloud(message)


@real_data
def test_a_real_ros1_bag(tmp_path):
    assert (
        "5 places" in run_command("map", REAL / "ros1-lz4.bag", "--out", tmp_path / "a.map").stderr
    )
    rows = parse_csv_rows(run_command("loops", REAL / "ros1-lz4.bag").stdout)
    assert [row["reason"] for row in rows] == ["no_candidates"] * 5


@real_data
def test_a_real_ros2_bag(tmp_path):
    with tarfile.open(REAL / "ros2-depth-camera-mcap.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Bag(next(tmp_path.iterdir())) as bag:
        assert (len(bag), bag.topic, bag[0].shape[1]) == (263, "/point_cloud", 4)
