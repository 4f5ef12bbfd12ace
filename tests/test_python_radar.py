"""The radar types and decoders of the Python package."""

import numpy as np
import polarloc
import pytest
from bag_writer import Messages, rigid
from PIL import Image
from polarloc import RadarCalibration, RadarKind, RadarScan

CALIBRATION = RadarCalibration(
    T_lidar_radar=rigid([0, 0, 1], [2, 0, -1]), height_metres=0.8, fov_degrees=110
)


def create_detections(random, velocity):
    """40 detections with their range rates, of which the first 5 are of moving objects."""
    points = random.uniform(-40, 40, (40, 3)).astype("f4") * np.float32([1, 1, 0.02])
    doppler = -points @ velocity / np.linalg.norm(points, axis=1)
    doppler[:5] += 8
    return points, doppler.astype("f4")


def assert_has_calibration(scan):
    calibration = scan.calibration
    assert (calibration.height_metres, calibration.fov_degrees) == (0.8, 110)
    assert calibration.T_lidar_radar == pytest.approx(rigid([0, 0, 1], [2, 0, -1]))


def test_a_point_scan_keeps_its_doppler_values_and_calibration():
    points, doppler = create_detections(np.random.default_rng(1), [5, 0, 0])
    records = np.rec.fromarrays([*points.T, doppler], names="x,y,z,Doppler")
    for scan in [
        RadarScan.from_points(points, RadarKind.CHIP, doppler=doppler, calibration=CALIBRATION),
        polarloc.decode_radar_point_cloud2(
            Messages().cloud(0, "", records), RadarKind.CHIP, calibration=CALIBRATION
        ),
    ]:
        assert scan.kind == RadarKind.CHIP
        assert np.array_equal(scan.detections[:, :3], points)
        assert np.array_equal(scan.doppler, doppler)
        assert_has_calibration(scan)
    plain = RadarScan.from_points(points, RadarKind.FOUR_D)
    assert (plain.doppler.size, plain.power.size, plain.calibration.T_lidar_radar) == (0, 0, None)
    with pytest.raises(polarloc.Error, match="doppler must have a value for each of 40 points"):
        RadarScan.from_points(points, RadarKind.CHIP, doppler=doppler[1:])
    with pytest.raises(polarloc.Error, match="rigid"):
        RadarCalibration(T_lidar_radar=2 * np.eye(4))


@pytest.mark.parametrize("seed", range(5))
def test_joining_transforms_each_radar_and_drops_its_moving_objects(seed):
    random = np.random.default_rng(seed)
    poses = [rigid([0, 0, random.uniform(-3, 3)], random.normal(size=3)) for _ in range(3)]
    scans, expected = [], []
    for pose in poses:
        points, doppler = create_detections(random, pose[:3, :3].T @ [9, 0, 0])
        scans.append(
            RadarScan.from_points(points, RadarKind.CHIP, doppler=doppler, calibration=CALIBRATION)
        )
        expected.append(points[5:] @ pose[:3, :3].T + pose[:3, 3])
    joined = polarloc.join_radar_scans(scans, poses)
    assert joined.detections[:, :3] == pytest.approx(np.concatenate(expected), abs=1e-4)
    assert_has_calibration(joined)
    with pytest.raises(polarloc.Error, match="got 2 for 3"):
        polarloc.join_radar_scans(scans, poses[1:])


def test_an_image_gives_one_scan_from_an_array_a_file_and_a_reader(tmp_path):
    power = np.random.default_rng(1).integers(0, 255, (90, 200), "u1")
    Image.fromarray(power).save(tmp_path / "0.png")
    options = {"metres_per_bin": 0.5, "clockwise": False, "calibration": CALIBRATION}
    rows = {"has_azimuth_rows": True, **options}
    azimuths = np.arange(90) * 2 * np.pi / 90
    for scan in [
        RadarScan.from_image(power, azimuths.tolist(), 0.5, calibration=CALIBRATION),
        polarloc.decode_radar_image(power, **rows),
        polarloc.decode_radar_image(power.T, **options),
        polarloc.read_radar(tmp_path / "0.png", RadarKind.SCANNING, **rows),
        polarloc.ScanReader(tmp_path, radar=RadarKind.SCANNING, **rows).read_frame(0).radar,
    ]:
        assert np.array_equal(scan.power, power)
        assert scan.azimuths == pytest.approx(azimuths, abs=1e-5)
        assert (scan.metres_per_bin, scan.first_range, len(scan.detections)) == (0.5, 0, 0)
        assert_has_calibration(scan)
    with pytest.raises(polarloc.Error, match="uint8"):
        polarloc.decode_radar_image(power.astype("u2"), **rows)


def test_forward_is_read_from_a_sequence_and_validated_by_the_model(tmp_path):
    points = np.random.default_rng(1).uniform(-30, 30, (500, 4)).astype("f4")
    points.tofile(tmp_path / "0.bin")
    assert polarloc.read_sequence(tmp_path).forward == [1, 0, 0]
    with pytest.raises(polarloc.Error, match="forward must be a direction"):
        polarloc.Model.shipped().describe(points, forward=[0, 0, 0])
