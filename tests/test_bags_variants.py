"""Split bags, Livox messages, pose topics and world-frame clouds."""

import numpy as np
import polarloc
import pytest
from bag_writer import EPOCH, T_BASE_LIDAR, T_MAP_ODOM, new_bag, records_of, rigid
from conftest import read_simulated_sequence
from polarloc.bags import Bag
from ruamel.yaml import YAML

PERIOD = 10**8


def write_numbered_clouds(path, numbers, log_time_offset=0):
    with new_bag(path) as (messages, write):
        for number in numbers:
            time = EPOCH + number * PERIOD
            records = records_of(np.array([[1, 2, 3, number]]))
            write("/points", time + log_time_offset, messages.cloud(time, "lidar", records))
    return path


@pytest.mark.parametrize("suffix", [".mcap", ".db3"])
def test_random_access_when_the_log_clock_steps_back_between_files(suffix, tmp_path):
    bag = write_numbered_clouds(tmp_path / f"first{suffix}", range(50))
    second = write_numbered_clouds(tmp_path / f"second{suffix}", range(50, 100), -30 * PERIOD)
    (file,) = second.glob(f"*{suffix}")
    file.rename(bag / file.name)
    metadata = YAML().load(bag / "metadata.yaml")
    metadata["rosbag2_bagfile_information"]["relative_file_paths"].append(file.name)
    YAML().dump(metadata, bag / "metadata.yaml")
    indices = np.random.default_rng(1).integers(100, size=200).tolist()
    with Bag(bag) as clouds:
        assert [clouds[i][0, 3] for i in indices] == indices


@pytest.mark.parametrize("suffix", [".bag", ".mcap"])
def test_a_directory_or_list_of_split_bags_is_one_sequence(suffix, tmp_path):
    parts = [
        write_numbered_clouds(tmp_path / f"run_{part}{suffix}", range(3 * i, 3 * i + 3))
        for i, part in enumerate([8, 9, 10])
    ]
    for inputs in (tmp_path, parts[::-1]):
        frames = polarloc.ScanReader(inputs)
        assert [frame.points[0, 3] for frame in frames] == list(range(9))
    with pytest.raises(polarloc.Error, match="repeats the clouds"):
        Bag([*parts, parts[0]])


@pytest.mark.parametrize("frame", ["livox", "livox_frame"])
@pytest.mark.parametrize(
    ("package", "suffix"),
    [("livox_ros_driver", ".bag"), ("livox_ros_driver2", ".bag"), ("livox_ros_driver2", ".db3")],
)
def test_livox_messages_give_points_and_point_times(package, suffix, frame, tmp_path):
    points = [[1.5, -2, 3, 200], [0, 0, 0, 0], [4, 5, -6.25, 7]]
    with new_bag(tmp_path / f"livox{suffix}") as (messages, write):
        message = messages.create_livox(package, EPOCH, frame, points, [0, 10**7, 5 * 10**7])
        write("/livox/lidar", EPOCH + 5, message)
    with Bag(tmp_path / f"livox{suffix}") as bag:
        assert (bag.times_ns, bag.frame, bag[0].tolist()) == ([EPOCH], frame, points[::2])
    (result,) = polarloc.ScanReader(tmp_path / f"livox{suffix}")
    assert result.point_times == pytest.approx([0, 0.05])


def test_pose_stamped_and_path_topics_give_poses(tmp_path):
    poses = np.array([rigid([0, 0, i / 10], [i, 2, 3]) for i in range(6)])
    with new_bag(tmp_path / "poses.bag") as (messages, write):
        stamped = []
        for i, pose in enumerate(poses):
            time = EPOCH + i * PERIOD
            stamped.append(messages.create_pose_stamped(time, "map", pose))
            write("/points", time, messages.cloud(time, "lidar", records_of(np.ones((1, 4)))))
            write("/pose", time, stamped[-1])
            for topic, history in {"/path": stamped[:], "/window": stamped[-2:]}.items():
                write(topic, time, messages.make("nav_msgs/Path", stamped[-1].header, history))
    with Bag(tmp_path / "poses.bag") as bag:
        for topic in ("/pose", "/path", "/window"):
            assert bag.poses(topic) == pytest.approx(poses)
        assert bag.poses() is None
        with pytest.raises(polarloc.Error, match="/path, /pose, /window"):
            bag.poses("/odom")


@pytest.fixture(scope="module")
def sequence(road_directory):
    scans, poses = read_simulated_sequence(road_directory / "out")
    return [scan[::7] for scan in scans[:24:2]], np.linalg.solve(poses[0], poses[:24:2])


def write_registered_bag(path, sequence, source, frame="odom", is_transformed=True):
    with new_bag(path) as (messages, write):
        if source == "tf":
            write("/tf_static", EPOCH, messages.tf(0, "base", "lidar", T_BASE_LIDAR))
            write("/tf_static", EPOCH, messages.tf(0, "map", "odom", T_MAP_ODOM))
        for i, (scan, pose) in enumerate(zip(*sequence, strict=True)):
            time, points = EPOCH + i * PERIOD, scan.copy()
            if is_transformed:
                points[:, :3] = scan[:, :3] @ pose[:3, :3].T + pose[:3, 3]
            write("/cloud_registered", time, messages.cloud(time, frame, records_of(points)))
            if source == "/Odometry":
                write(source, time, messages.odometry(time, frame, "body", pose))
            elif source == "/pose":
                write(source, time, messages.create_pose_stamped(time, frame, pose))
            elif source == "tf":
                T_odom_base = pose @ np.linalg.inv(T_BASE_LIDAR)
                write("/tf", time, messages.tf(time, frame, "base", T_odom_base))
    return path


@pytest.mark.parametrize(
    ("source", "frame", "is_transformed"),
    [("/Odometry", "camera_init", True), ("/Odometry", "camera_init", False), ("tf", "odom", True)],
)
def test_world_frame_clouds_are_returned_in_the_sensor_frame(
    source, frame, is_transformed, sequence, tmp_path
):
    scans, poses = sequence
    path = write_registered_bag(tmp_path / "lio.bag", sequence, source, frame, is_transformed)
    with Bag(path) as bag:
        expected = T_MAP_ODOM @ poses if source == "tf" else poses
        assert bag.poses() == pytest.approx(expected, abs=1e-4)
        for i, result in enumerate(polarloc.ScanReader(path)):
            np.testing.assert_allclose(result.points, scans[i], atol=1e-4)
            np.testing.assert_allclose(bag[i], scans[i], atol=1e-4)


def test_world_frame_clouds_without_odometry_need_poses(sequence, tmp_path):
    path = write_registered_bag(tmp_path / "lio.bag", sequence, "/pose")
    with pytest.raises(polarloc.Error, match="world frame"):
        polarloc.ScanReader(path)
    points = polarloc.ScanReader(path, poses="/pose").read_frame(9).points
    np.testing.assert_allclose(points, sequence[0][9], atol=1e-4)
