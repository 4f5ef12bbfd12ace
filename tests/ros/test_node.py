"""`polarloc ros` in its own process, against real rclpy and Fast DDS."""

import json
import os
import re
import signal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polarloc
import pytest
from conftest import polarloc as run_polarloc
from conftest import read_simulated_sequence
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from ros_peer import (
    LATCHED,
    LONG_TIMEOUT,
    Peer,
    create_header,
    create_matrix,
    create_odometry,
    create_pose,
    create_scan,
    create_tf,
    create_transform,
    get_pose,
    get_scan_time,
    get_time_ns,
    init_on_loopback,
)
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker

inv = np.linalg.inv
T_MAP_ODOM = create_transform([30, -20, 1], yaw=70)
# Each query scan is moved into this sensor, which is upside down and faces to the left.
T_UPRIGHT_LIDAR = create_transform([0, 0, 0], roll=180, yaw=90)
T_BASE_LIDAR = create_transform([1.0, 0.5, 1.8]) @ T_UPRIGHT_LIDAR


def assert_pose_close(actual, expected):
    error = inv(expected) @ actual
    assert np.linalg.norm(error[:3, 3]) < 0.3, error
    assert np.degrees(np.arccos(min(1, (error[:3, :3].trace() - 1) / 2))) < 1, error


def assert_cloud_covers_scan(message, scan, T_cloud_sensor):
    cloud = np.frombuffer(message.data, "f4").reshape(message.width, 3)
    sample = scan[np.linalg.norm(scan[:, :2], axis=1) < 30][::100, :3]
    sample = sample @ T_cloud_sensor[:3, :3].T + T_cloud_sensor[:3, 3]
    assert np.median([np.linalg.norm(cloud - point, axis=1).min() for point in sample]) < 0.5


@pytest.fixture(scope="module", autouse=True)
def _middleware(tmp_path_factory):
    with init_on_loopback(tmp_path_factory.mktemp("ros-log")):
        yield


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    directory = tmp_path_factory.mktemp("road")
    common = ["simulate", "--world", "suburb", "--blocks", 2, "--length", 30, "--beams", 32]
    common += ["--columns", 512, "--elevations", -25, 15, "--cars-changed", 0.3]
    run_polarloc(*common, "--out", directory / "out")
    run_polarloc(*common, "--reverse", "--visit", 1, "--out", directory / "back")
    run_polarloc("map", directory / "out", "--out", directory / "site.map")
    scans, poses = read_simulated_sequence(directory / "back")
    return SimpleNamespace(
        directory=directory, map=directory / "site.map", scans=scans, poses=poses
    )


@pytest.fixture
def peer(tmp_path):
    peer = Peer(tmp_path / "node.log")
    yield peer
    peer.close()


def send_scans(peer, road, indices, first_time_index=None):
    for i, index in enumerate(
        indices, indices[0] if first_time_index is None else first_time_index
    ):
        peer.send_scan(create_scan(road.scans[index], get_scan_time(i)))


def start_mounted_sensor(peer, road, *arguments, **options):
    peer.advertise(TFMessage, "/tf_static", LATCHED)
    peer.publish("/tf_static", create_tf("base_link", "lidar", 0, T_BASE_LIDAR))
    peer.start_node(road.map, *LONG_TIMEOUT, "-p", "base_frame:=base_link", *arguments, **options)


def create_mounted_scan(road, index):
    points = road.scans[index].copy()
    points[:, :3] = points[:, :3] @ T_UPRIGHT_LIDAR[:3, :3]
    return create_scan(points, get_scan_time(index))


def get_base_pose(road, index):
    return road.poses[index] @ T_UPRIGHT_LIDAR @ inv(T_BASE_LIDAR)


def list_socket_addresses(process_id):
    """The local IP addresses of a process's sockets, in the kernel's hexadecimal form."""
    targets = {link.resolve().name for link in Path(f"/proc/{process_id}/fd").iterdir()}
    tables = [Path("/proc/net", name) for name in ("udp", "udp6", "tcp", "tcp6")]
    rows = [
        line.split()
        for table in tables
        if table.exists()
        for line in table.read_text().splitlines()
    ]
    return {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in targets}


def test_pose_and_map_to_odom_follow_rep_105(peer, road):
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    states = peer.subscribe(String, "/polarloc/state", LATCHED)
    peer.subscribe(TFMessage, "/tf")
    peer.advertise(TFMessage, "/tf", LATCHED)
    peer.advertise(Odometry, "/odom")
    start_mounted_sensor(peer, road)
    assert list_socket_addresses(peer.process.pid) == {"0100007F"}
    assert list_socket_addresses(os.getpid()) == {"0100007F"}

    def send_odometry(index):
        T_odom_base = inv(T_MAP_ODOM) @ get_base_pose(road, index)
        peer.publish("/tf", create_tf("odom", "base_link", get_scan_time(index), T_odom_base))
        if index > 2:
            # Raw wheel odometry, which a filter has corrected on tf.
            peer.publish(
                "/odom", create_odometry("odom", "base_link", get_scan_time(index), np.eye(4))
            )

    for index in range(6):
        send_odometry(index)
        peer.send_scan(create_mounted_scan(road, index), partial(send_odometry, index))

    pose = peer.wait_for_message(poses, get_scan_time(5))
    assert pose.header.frame_id == "map"
    assert_pose_close(get_pose(pose), get_base_pose(road, 5))
    sigmas = np.sqrt(np.linalg.eigvalsh(pose.pose.covariance.reshape(6, 6)))
    assert 0 < sigmas.min() < sigmas.max() < 1
    child, T_map_odom = peer.wait_for_map_transform(get_scan_time(5) + 500_000_000)
    assert child == "odom"
    T_odom_base = inv(T_MAP_ODOM) @ get_base_pose(road, 5)
    np.testing.assert_allclose(T_map_odom @ T_odom_base, get_pose(pose), atol=1e-6)
    peer.wait_until(lambda: states and states[-1].data == "tracking")
    assert (peer.get_value("base_frame"), peer.get_value("odom_frame")) == ("base_link", "odom")

    # As when RViz is started later.
    clouds = peer.subscribe(PointCloud2, "/polarloc/map_cloud", LATCHED)
    peer.wait_until(lambda: clouds)
    assert clouds[0].header.frame_id == "map"
    assert_cloud_covers_scan(clouds[0], road.scans[5], road.poses[5])
    peer.stop_node(signal.SIGINT)


def test_overload_drops_old_scans_with_remapped_topics_and_a_parameter_file(peer, road, tmp_path):
    parameter_file = tmp_path / "parameters.yaml"
    parameter_file.write_text("/**:\n  ros__parameters:\n    transform_tolerance: 2\n")
    poses = peer.subscribe(PoseWithCovarianceStamped, "/robot/locator/pose")
    peer.subscribe(TFMessage, "/tf")
    peer.advertise(Odometry, "/wheels")
    arguments = ["--params-file", parameter_file, "-r", "__ns:=/robot", "-r", "__node:=locator"]
    arguments += ["-r", "points:=/ouster/points", "-r", "odom:=/wheels"]
    start_mounted_sensor(peer, road, *arguments, scan_topic="/ouster/points")

    def send_odometry(indices):
        for index in indices:
            pose = inv(T_MAP_ODOM) @ get_base_pose(road, index)
            peer.publish(
                "/wheels", create_odometry("start", "base_link", get_scan_time(index), pose)
            )

    index = 0
    while not poses or peer.get_value("odom_frame") != "start":
        peer.send_scan(create_mounted_scan(road, index), partial(send_odometry, [index]))
        index += 1
    processed_count, dropped_count = map(peer.get_count, ["processed_scans", "dropped_scans"])
    # The worker waits for the odometry of the first of these, while the others arrive.
    burst = range(index, index + 8)
    for index in burst:
        peer.deliver_scan(create_mounted_scan(road, index))
    peer.wait_until(peer.is_idle, retry=partial(send_odometry, burst))

    pose = peer.wait_for_message(poses, get_scan_time(index))
    assert_pose_close(get_pose(pose), get_base_pose(road, index))
    assert peer.get_count("processed_scans") == processed_count + 2
    assert peer.get_count("dropped_scans") >= dropped_count + 6
    child, T_map_odom = peer.wait_for_map_transform(get_scan_time(index) + 2 * 10**9)
    assert child == "start"
    assert_pose_close(T_map_odom @ inv(T_MAP_ODOM) @ get_base_pose(road, index), get_pose(pose))
    assert peer.get_status().name == "robot/locator"
    peer.stop_node(signal.SIGTERM)


def test_a_lone_sensor_survives_malformed_messages_and_a_clock_jump(peer, road):
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    peer.subscribe(TFMessage, "/tf")
    peer.start_node(road.map)
    send_scans(peer, road, range(5), first_time_index=1000)

    # A malformed scan's stamp must not count as a clock jump.
    valid = partial(create_scan, road.scans[5], get_scan_time(10**6))
    peer.publish("/points", serialize_message(valid())[:1000])
    for name, value, cause in [
        ("data", valid().data[:-100], "bytes"),
        ("fields", valid().fields[1:], " x"),
        ("is_bigendian", True, "big-endian"),
        ("height", 2**32 - 1, "points"),
        ("header", create_header("odom", get_scan_time(1005)), "frame_id must be the sensor's"),
        ("header", create_header("lidar", get_scan_time(1004)), "stamp must be after"),
    ]:
        message = valid()
        setattr(message, name, value)
        peer.send_scan(message)
        assert cause in peer.get_status().message.partition("invalid scan on /points:")[2]
        assert peer.get_status().level == DiagnosticStatus.WARN
    send_scans(peer, road, [5], first_time_index=1005)
    assert_pose_close(get_pose(peer.wait_for_message(poses, get_scan_time(1005))), road.poses[5])
    assert peer.get_count("clock_jumps") == 0

    # As when a bag is played in a loop.
    send_scans(peer, road, range(8))
    assert_pose_close(get_pose(peer.wait_for_message(poses, get_scan_time(7))), road.poses[7])
    assert peer.get_count("clock_jumps") == 1
    peer.wait_until(
        lambda: peer.get_status().level == DiagnosticStatus.OK,
        retry=lambda: send_scans(
            peer, road, [7], first_time_index=peer.get_count("received_scans")
        ),
    )
    assert peer.get_status().message == "tracking"

    # tf begins only when the sensor's frame has stayed without a parent for some seconds.
    send_scans(peer, road, [7], first_time_index=900)
    child, T_map_lidar = peer.wait_for_map_transform(get_scan_time(900))
    assert child == "lidar"
    assert_pose_close(T_map_lidar, road.poses[7])
    assert get_time_ns(peer.received["/tf"][0].transforms[0]) != get_time_ns(poses[0])
    peer.stop_node()


def test_an_inverted_sensor_without_tf_is_reported(peer, road):
    peer.start_node(road.map)
    peer.send_scan(create_mounted_scan(road, 0))
    suggestion = re.search(r"parameter up to (\[.*?\])", peer.get_status().message)[1]
    assert json.loads(suggestion) == pytest.approx([0, 0, -1], abs=0.1)


def test_an_inverted_sensor_is_localised_with_the_parameter_up(peer, road):
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    peer.start_node(road.map, "--ros-args", "-p", "up:=[0,0,-1]")
    for index in range(3):
        peer.send_scan(create_mounted_scan(road, index))
    pose = peer.wait_for_message(poses, get_scan_time(2))
    assert_pose_close(get_pose(pose), road.poses[2] @ T_UPRIGHT_LIDAR)


def test_an_initial_pose_selects_one_of_two_identical_sites_in_utm(peer, road, tmp_path):
    offsets = [create_transform([500_000 + x, 5_400_000, 300]) for x in (0, 1000)]
    with polarloc.Map.open(road.map) as site, polarloc.Map.create(tmp_path / "twins.map") as twins:
        entries = [site.entry(place.id, site.model) for place in site.places()]
        twins.add(
            [
                (polarloc.Place(1000 * i + p.id, T_world_sensor=offset @ p.T_world_sensor), scan)
                for i, offset in enumerate(offsets)
                for p, scan in entries
            ]
        )
    poses = peer.subscribe(PoseWithCovarianceStamped, "/polarloc/pose")
    clouds = peer.subscribe(PointCloud2, "/polarloc/map_cloud", LATCHED)
    static_transforms = peer.subscribe(TFMessage, "/tf_static", LATCHED)
    peer.advertise(PoseWithCovarianceStamped, "/initialpose")
    peer.start_node(tmp_path / "twins.map")
    send_scans(peer, road, range(2))
    assert peer.get_status().message.startswith("searching")
    assert not poses

    peer.wait_until(lambda: clouds and static_transforms)
    (item,) = static_transforms[0].transforms
    assert (item.header.frame_id, item.child_frame_id) == ("map", clouds[0].header.frame_id)
    T_map_local = create_matrix(item.transform.translation, item.transform.rotation)
    T_local_sensor = inv(T_map_local) @ offsets[1] @ road.poses[2]
    assert_cloud_covers_scan(clouds[0], road.scans[2], T_local_sensor)

    def send_initial_pose(frame, pose, is_acknowledged):
        message = PoseWithCovarianceStamped(header=create_header(frame, 0))
        message.pose.pose = pose
        peer.publish("/initialpose", message)
        peer.wait_until(is_acknowledged)

    def is_reported(text):
        return lambda: text in peer.get_status().message

    # A click in RViz has no height, and is a little off.
    click = T_local_sensor @ create_transform([1, -1, 0], yaw=10)
    click[2, 3] = 0
    invalid_pose = create_pose(click)
    invalid_pose.position.x = float("nan")
    send_initial_pose("odom", create_pose(click), is_reported("must be 'map', got 'odom'"))
    send_initial_pose("map", invalid_pose, is_reported("pose must be finite"))
    send_initial_pose(
        "map_local", create_pose(click), lambda: "received an initial" in peer.log_file.read_text()
    )
    send_scans(peer, road, range(2, 6))
    pose = peer.wait_for_message(poses, get_scan_time(5))
    assert_pose_close(get_pose(pose), offsets[1] @ road.poses[5])
    assert peer.get_status().message.startswith("tracking")
    peer.stop_node()


def test_loop_closures_name_both_scans_and_a_clock_jump_starts_a_new_sequence(peer, road):
    loops = peer.subscribe(Odometry, "/polarloc_loops/loop_closures")
    markers = peer.subscribe(Marker, "/polarloc_loops/loop_markers")
    peer.advertise(Odometry, "/odom")
    peer.start_node("--loops", *LONG_TIMEOUT, "-p", "gap_seconds:=2")
    scans, poses = read_simulated_sequence(road.directory / "out")
    scans, poses = scans + road.scans, np.concatenate([poses, road.poses])

    def send_scan(index):
        odometry = create_odometry("odom", "lidar", get_scan_time(index), poses[index])
        scan = create_scan(scans[index], get_scan_time(index))
        peer.send_scan(scan, partial(peer.publish, "/odom", odometry))

    for index in range(len(scans)):
        send_scan(index)
    loop_count = peer.get_count("loop_closures")
    assert loop_count >= 5
    peer.wait_until(lambda: len(loops) == loop_count and markers)
    pose_by_time = {get_scan_time(i): pose for i, pose in enumerate(poses)}
    for loop in loops:
        match_ns, query_ns = int(loop.header.frame_id), int(loop.child_frame_id)
        assert match_ns + 2 * 10**9 <= query_ns == get_time_ns(loop)
        assert_pose_close(get_pose(loop), inv(pose_by_time[match_ns]) @ pose_by_time[query_ns])
        assert 0 < loop.pose.covariance[0] < 1
    loop = loops[markers[-1].id - 1]
    np.testing.assert_allclose(
        [[point.x, point.y, point.z] for point in markers[-1].points],
        [pose_by_time[int(name)][:3, 3] for name in (loop.header.frame_id, loop.child_frame_id)],
    )

    for index in range(3):
        send_scan(index)
    assert (peer.get_count("places"), peer.get_count("loop_closures")) == (2, loop_count)
    peer.wait_until(lambda: markers[-1].action == Marker.DELETEALL)
    peer.stop_node()
