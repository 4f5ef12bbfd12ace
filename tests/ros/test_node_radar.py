"""`polarloc ros` with radar, alone and beside a LiDAR."""

from functools import partial
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from conftest import polarloc as run_polarloc
from conftest import read_simulated_sequence
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from ros_peer import (
    LATCHED,
    LONG_TIMEOUT,
    Peer,
    create_image,
    create_scan,
    create_tf,
    create_transform,
    get_pose,
    get_scan_time,
    get_time_ns,
    init_on_loopback,
)
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

inv = np.linalg.inv
T_MAP_ODOM = create_transform([30, -20, 0], yaw=70)
T_BASE_LIDAR = create_transform([-1.0, 0.5, 1.8])
# The 4D radar's scans are moved into two radars beside the simulated one.
T_SIMULATED_FRONT = create_transform([1.5, 0, 0])
T_SIMULATED_CORNER = create_transform([1, 0.8, 0], yaw=50)
FOG_INDICES = range(5, 11)


@pytest.fixture(scope="module", autouse=True)
def _middleware(tmp_path_factory):
    with init_on_loopback(tmp_path_factory.mktemp("ros-log")):
        yield


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    directory = tmp_path_factory.mktemp("road")
    common = ["simulate", "--world", "suburb", "--blocks", 2, "--length", 30, "--beams", 32]
    common += ["--columns", 512, "--elevations", -25, 15]
    run_polarloc(*common, "--out", directory / "mapping")
    run_polarloc("map", directory / "mapping", "--out", directory / "site.map")
    sequences = {
        "clear": [],
        "fog": ["--visibility", 10],
        "radar": ["--sensor", "radar-4d"],
        "images": ["--sensor", "radar-scanning", "--spacing", 6],
    }
    for name, options in sequences.items():
        run_polarloc(*common, "--visit", 1, *options, "--out", directory / name)
    return SimpleNamespace(
        directory=directory,
        map=directory / "site.map",
        **{name: read_simulated_sequence(directory / name) for name in ("clear", "fog", "radar")},
    )


@pytest.fixture
def peer(tmp_path):
    peer = Peer(tmp_path / "node.log")
    yield peer
    peer.close()


def create_radar_cloud(points, T_simulated_radar, time_ns, frame):
    points = points.copy()
    points[:, :3] = (points[:, :3] - T_simulated_radar[:3, 3]) @ T_simulated_radar[:3, :3]
    return create_scan(points, time_ns, frame)


def publish_mounts(peer, parent, **mounts):
    items = [create_tf(parent, name, 0, pose).transforms[0] for name, pose in mounts.items()]
    peer.publish("/tf_static", TFMessage(transforms=items))


def get_problem(peer, topic):
    return peer.get_status().message.partition(f"invalid scan on {topic}:")[2]


def test_tracking_hands_over_from_lidar_to_radar_in_fog_and_back(peer, road):
    (lidar_scans, lidar_poses), (radar_scans, radar_poses) = road.clear, road.radar
    base_poses = lidar_poses @ inv(T_BASE_LIDAR)
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    states = peer.subscribe(String, "/polarloc/state", LATCHED)
    peer.subscribe(TFMessage, "/tf")
    peer.advertise(TFMessage, "/tf", LATCHED)
    peer.advertise(TFMessage, "/tf_static", LATCHED)
    T_base_front = inv(base_poses[0]) @ radar_poses[0] @ T_SIMULATED_FRONT
    publish_mounts(peer, "base_link", lidar=T_BASE_LIDAR, front=T_base_front)
    parameters = ["-p", "base_frame:=base_link", "-p", "radar:=4d", "-p", "radar_fov:=110"]
    peer.start_node(road.map, *LONG_TIMEOUT, *parameters)
    peer.connect_scan_topic("/radar")

    def send_odometry(index):
        # It drifts by 4 cm a scan.
        pose = inv(T_MAP_ODOM) @ create_transform([0, 0.04 * index, 0]) @ base_poses[index]
        peer.publish("/tf", create_tf("odom", "base_link", get_scan_time(index), pose))

    pose_sensors = []
    for index, radar_scan in enumerate(radar_scans):
        time_ns, retry = get_scan_time(index), partial(send_odometry, index)
        retry()
        points = road.fog[0][index] if index in FOG_INDICES else lidar_scans[index]
        peer.send_scan(create_scan(points, time_ns), retry)
        cloud = create_radar_cloud(radar_scan, T_SIMULATED_FRONT, time_ns, "front")
        peer.send_scan(cloud, retry, topic="/radar")
        pose_sensors.append(peer.get_value("pose_sensor"))
    last_index = len(radar_scans) - 1
    peer.wait_for_message(poses, get_scan_time(last_index))

    assert [name for name, _ in groupby(pose_sensors[2:])] == ["lidar", "radar", "lidar"]
    # One pose for each time, of the same base whichever sensor gave it.
    indices = range(last_index + 1 - len(poses), last_index + 1)
    assert indices[0] <= 2
    assert [get_time_ns(pose) for pose in poses] == [get_scan_time(index) for index in indices]
    errors = [
        get_pose(pose)[:3, 3] - base_poses[i, :3, 3] for i, pose in zip(indices, poses, strict=True)
    ]
    assert np.linalg.norm(errors, axis=1).max() < 0.6
    assert np.linalg.norm(np.diff(errors, axis=0), axis=1).max() < 0.6
    for index, pose in zip(indices, poses, strict=True):
        child, T_map_odom = peer.wait_for_map_transform(get_scan_time(index) + 500_000_000)
        T_odom_base = inv(T_MAP_ODOM) @ create_transform([0, 0.04 * index, 0]) @ base_poses[index]
        assert child == "odom"
        np.testing.assert_allclose(T_map_odom @ T_odom_base, get_pose(pose), atol=1e-5)
    assert "searching" not in [state.data for state in states][indices[0] :]
    peer.stop_node()


def test_joined_radars_alone_survive_missing_tf_malformed_messages_and_a_clock_jump(peer, road):
    scans, radar_poses = road.radar
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    peer.advertise(TFMessage, "/tf_static", LATCHED)
    peer.advertise(PointCloud2, "/corner", qos_profile_sensor_data)
    parameters = ["radar:=4d", "use_lidar:=false", "radar_topics:=[/front, /corner]"]
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    peer.start_node(road.map, "--ros-args", *arguments, scan_topic="/front")
    assert not peer.node.count_subscribers("/points")

    def send_pair(index, time_index, **corner_changes):
        """The first radar has too few detections to be localised alone."""
        time_ns = get_scan_time(time_index)
        corner = create_radar_cloud(scans[index][3:], T_SIMULATED_CORNER, time_ns, "corner")
        for name, value in corner_changes.items():
            setattr(corner, name, value)
        peer.publish("/corner", corner)
        peer.send_scan(create_radar_cloud(scans[index][:3], T_SIMULATED_FRONT, time_ns, "front"))

    def send_first_pair():
        send_pair(0, 100 + peer.get_count("received_scans"))

    peer.wait_until(
        lambda: "between 'front' and 'corner'" in get_problem(peer, "/front"), retry=send_first_pair
    )
    publish_mounts(peer, "front", corner=inv(T_SIMULATED_FRONT) @ T_SIMULATED_CORNER)
    processed_count = peer.get_count("processed_scans")
    peer.wait_until(
        lambda: peer.get_count("processed_scans") > processed_count, retry=send_first_pair
    )
    send_pair(0, 500, is_bigendian=True)
    assert "of 'corner': PointCloud2 is big-endian" in get_problem(peer, "/front")
    peer.send_scan(create_radar_cloud(scans[0], T_SIMULATED_FRONT, get_scan_time(600), "front"))
    assert "/corner is left out" in peer.get_status().message

    for index in range(len(scans)):
        send_pair(index, index)
    assert peer.get_count("clock_jumps") == 1
    pose = get_pose(peer.wait_for_message(poses, get_scan_time(index)))
    assert np.linalg.norm((pose - radar_poses[index] @ T_SIMULATED_FRONT)[:2, 3]) < 1
    assert peer.get_status().message.startswith("tracking")
    peer.stop_node()


def test_a_scanning_radar_is_localised_from_images_with_its_geometry(peer, road):
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    peer.advertise(TFMessage, "/tf_static", LATCHED)
    parameters = ["radar:=scanning", "use_lidar:=false", "radar_height:=2"]
    parameters += ["metres_per_bin:=0.23808", "clockwise:=false", "has_azimuth_rows:=true"]
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    peer.start_node(road.map, "--ros-args", *arguments, scan_topic="/radar", scan_type=Image)

    files = sorted((road.directory / "images/scans").iterdir())
    for index, file in enumerate(files):
        # Without Oxford's columns, anticlockwise, and with every fourth bin.
        pixels = np.roll(np.array(PIL.Image.open(file))[::-1, 11:1691:4], 1, axis=0)
        image = create_image(pixels, get_scan_time(3 * index), "radar")
        peer.send_scan(image)
    pose = get_pose(peer.wait_for_message(poses, get_time_ns(image)))
    expected = np.loadtxt(road.directory / "images/poses.txt")[-1].reshape(3, 4)
    assert np.linalg.norm(pose[:3, 3] - expected[:, 3]) < 1

    image.header.stamp.sec += 1
    image.step -= 1
    peer.send_scan(image)
    assert "Image.data must have" in get_problem(peer, "/radar")
    publish_mounts(peer, "base_link", radar=create_transform([0, 0, 2], roll=180))
    peer.wait_until(
        lambda: "'radar' must have z up" in get_problem(peer, "/radar"),
        retry=lambda: peer.send_scan(image),
    )
    peer.stop_node()
