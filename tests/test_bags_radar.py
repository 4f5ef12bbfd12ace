"""Radar in bags: polar images, and clouds of several radars that tf joins."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polarloc
import pytest
from bag_writer import EPOCH, new_bag, records_of, rigid
from conftest import parse_csv_rows, read_simulated_sequence
from conftest import polarloc as run_native_command
from PIL import Image
from polarloc import RadarKind
from polarloc.bags import Bag
from test_bags import CONTAINERS, run_command

MILLISECOND = 10**6
T_BASE_FRONT = rigid([0, 0, 0], [2, 0, 0.5])
T_BASE_CORNER = rigid([0, 0, 0.9], [1.5, 0.8, 0.5])
inv = np.linalg.inv


def transform_points(pose, points):
    return np.column_stack([points[:, :3] @ pose[:3, :3].T + pose[:3, 3], points[:, 3:]])


def write_mounts(messages, write):
    write("/tf_static", EPOCH, messages.tf(0, "base", "front", T_BASE_FRONT))
    write("/tf_static", EPOCH, messages.tf(0, "base", "corner", T_BASE_CORNER))


def read_positions(process, state_column, expected_state):
    rows = parse_csv_rows(process.stdout)
    return {
        index: np.array([float(row["world_x"]), float(row["world_y"])])
        for index, row in enumerate(rows)
        if row[state_column] == expected_state
    }


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A LiDAR map, and the same road seen by two kinds of radar."""
    directory = tmp_path_factory.mktemp("radar-bags")
    common = ["simulate", "--world", "suburb", "--blocks", 2, "--length", 30]
    lidar = ["--beams", 32, "--columns", 512, "--elevations", -25, 15]
    run_native_command(*common, *lidar, "--out", directory / "lidar")
    run_native_command("map", directory / "lidar", "--out", directory / "site.map")
    run_native_command(*common, "--sensor", "radar-4d", "--out", directory / "4d")
    run_native_command(
        *common, "--sensor", "radar-scanning", "--spacing", 10, "--out", directory / "scanning"
    )
    return directory


@pytest.mark.parametrize(
    ("command", "state_column", "expected_state"),
    [("locate", "reason", "accepted"), ("track", "state", "tracking")],
)
def test_two_radars_are_localised_in_the_frame_of_the_first(
    directory, tmp_path, command, state_column, expected_state
):
    scans, poses = read_simulated_sequence(directory / "4d")
    with new_bag(tmp_path / "radar.mcap") as (messages, write):
        write_mounts(messages, write)
        for i, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
            time = EPOCH + i * 250 * MILLISECOND
            # The first radar has too few detections to be localised alone.
            corner = transform_points(inv(T_BASE_CORNER) @ T_BASE_FRONT, scan[3:])
            write("/odom", time, messages.odometry(time, "odom", "base", pose @ inv(T_BASE_FRONT)))
            write("/front", time, messages.cloud(time, "front", records_of(scan[:3])))
            write("/corner", time, messages.cloud(time, "corner", records_of(corner)))
    options = ["--sensor", "radar-4d", "--topic", "/front,/corner", "--odometry", "/odom"]
    process = run_command(command, directory / "site.map", tmp_path / "radar.mcap", *options)
    positions = read_positions(process, state_column, expected_state)
    assert len(positions) >= len(scans) / 2
    assert max(np.linalg.norm(xy - poses[i, :2, 3]) for i, xy in positions.items()) < 1


def test_polar_images_give_the_matches_of_their_files(directory, tmp_path):
    files = sorted((directory / "scanning/scans").iterdir())
    with new_bag(tmp_path / "radar.bag") as (messages, write):
        for i, file in enumerate(files):
            time, pixels = EPOCH + i * 1250 * MILLISECOND, np.array(Image.open(file))
            write("/polar", time, messages.create_image(time, "radar", pixels, padding=5))
    arguments = ["locate", "--sensor", "radar-scanning", directory / "site.map"]
    expected = read_positions(
        run_native_command(*arguments, directory / "scanning"), "reason", "accepted"
    )
    actual = read_positions(run_command(*arguments, tmp_path / "radar.bag"), "reason", "accepted")
    assert expected
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_nearest_message_is_joined_unless_it_is_too_far(name, tmp_path):
    random = np.random.default_rng(1)
    times = {"front": np.arange(100) * 77 * MILLISECOND}
    times["corner"] = np.sort(random.choice(7700 * MILLISECOND, 60, replace=False))
    events = sorted((int(t), frame, i) for frame in times for i, t in enumerate(times[frame]))
    with new_bag(tmp_path / name) as (messages, write):
        write_mounts(messages, write)
        for time, frame, index in events:
            cloud = messages.cloud(EPOCH + time, frame, records_of(np.array([[9, 0, 0, index]])))
            # Both topics share times of recording.
            write(f"/{frame}", EPOCH + time // (200 * MILLISECOND), cloud)
    corner_point = (inv(T_BASE_FRONT) @ T_BASE_CORNER @ [9, 0, 0, 1])[:3]
    indices = random.integers(100, size=200).tolist()
    with Bag(tmp_path / name, "/front, /corner") as bag, ThreadPoolExecutor(3) as pool:
        assert (len(bag), bag.topic, bag.frame) == (100, "/front", "front")
        scans = list(pool.map(lambda i: bag.read_radar_scan(i, RadarKind.CHIP), indices))
    assert {len(scan.detections) for scan in scans} == {1, 2}
    for index, scan in zip(indices, scans, strict=True):
        offsets = np.abs(times["corner"] - times["front"][index])
        expected = [[9, 0, 0, index], [*corner_point, offsets.argmin()]]
        expected = expected[: 2 if offsets.min() <= 60 * MILLISECOND else 1]
        assert scan.detections == pytest.approx(np.array(expected), abs=1e-5)


def test_odometry_on_tf_compensates_the_motion_between_two_radars(tmp_path):
    def get_base_pose(time):
        return rigid([0, 0, time / 10**9], [20 * time / 10**9, 0, 0])

    landmark = np.array([[30, 10, 1, 0]])
    with new_bag(tmp_path / "moving.bag") as (messages, write):
        write_mounts(messages, write)
        for time, frame, mount in [
            (0, "front", T_BASE_FRONT),
            (50 * MILLISECOND, "corner", T_BASE_CORNER),
        ]:
            base = get_base_pose(time)
            points = records_of(transform_points(inv(base @ mount), landmark))
            write("/tf", EPOCH + time, messages.tf(EPOCH + time, "odom", "base", base))
            write(f"/{frame}", EPOCH + time, messages.cloud(EPOCH + time, frame, points))
    with Bag(tmp_path / "moving.bag", "/front,/corner") as bag:
        first, second = bag.read_radar_scan(0, RadarKind.FOUR_D).detections
    assert second == pytest.approx(first, abs=1e-4)


@pytest.fixture(scope="module")
def mixed_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed") / "mixed.bag"
    records = np.rec.fromarrays(np.float32([[9], [1], [0], [-3]]), names="x,y,z,doppler")
    pixels = np.random.default_rng(1).integers(0, 255, (200, 90), "u1")
    with new_bag(path) as (messages, write):
        write_mounts(messages, write)
        for time in (EPOCH, EPOCH + 10**9):
            write("/front", time, messages.cloud(time, "front", records))
            write("/rear", time, messages.cloud(time, "rear", records))
            write("/late", time, messages.cloud(time + 10**10, "corner", records))
            write("/corner", time, messages.cloud(time, "corner", records))
            write("/polar", time, messages.create_image(time, "front", pixels, "8UC1"))
            write("/camera", time, messages.create_image(time, "front", pixels, "rgb8"))
    return path


@pytest.mark.parametrize(
    ("kind", "topic", "cause"),
    [
        ("FOUR_D", "", r"/corner, /front, /late, /rear, /camera \(Image\), /polar \(Image\)"),
        ("FOUR_D", "/front,/side", "no scans in '/side'"),
        ("FOUR_D", "/front,/front", "more than once"),
        ("FOUR_D", "/front,/rear", "no transform between 'front' and 'rear'"),
        ("FOUR_D", "/front,/late", "no message in /late within 0.06 s"),
        ("FOUR_D", "/front,/polar", "only PointCloud2 topics can be joined"),
        ("CHIP", "/polar", "choose a topic from /corner, /front"),
        ("SCANNING", "/front", "choose a topic from /camera, /polar"),
        ("SCANNING", "/camera", "mono8 or 8UC1, got 'rgb8'"),
        ("SCANNING", "/polar", "200 ranges and 90 azimuths.*metres_per_bin"),
    ],
)
def test_a_wrong_topic_is_one_error_that_names_the_cause(mixed_bag, kind, topic, cause):
    with pytest.raises(polarloc.Error, match=cause):
        polarloc.ScanReader(mixed_bag, topic=topic, radar=RadarKind[kind])


def test_a_lone_radar_keeps_its_doppler_values_and_image_options_apply(mixed_bag):
    reader = polarloc.ScanReader(mixed_bag, topic="/front", radar=RadarKind.FOUR_D)
    assert reader.read_frame(1).radar.doppler.tolist() == [-3]
    geometry = {"metres_per_bin": 0.5, "clockwise": True, "has_azimuth_rows": True}
    reader = polarloc.ScanReader(mixed_bag, topic="/polar", radar=RadarKind.SCANNING, **geometry)
    scan = reader.read_frame(1).radar
    assert (scan.power.shape, scan.metres_per_bin) == ((200, 90), 0.5)
    assert scan.azimuths[50] == pytest.approx(-np.pi / 2)


@pytest.mark.parametrize(
    ("topic", "remedy"),
    [
        ("/polar", "add --sensor radar-scanning"),
        ("/front", "add --sensor radar-4d or radar-chip"),
        ("/front,/corner", "add --sensor radar-4d or radar-chip"),
    ],
)
def test_radar_that_is_read_as_lidar_names_the_option(directory, mixed_bag, topic, remedy):
    arguments = ["locate", directory / "site.map", mixed_bag, "--topic", topic]
    assert remedy in run_command(*arguments, code=0 if topic == "/front" else 1).stderr
