"""Reads the same files with polarloc and with each data set's devkit, or else KISS-ICP's loader.

The devkits need an older NumPy, so ./dev devkits runs this in an environment of its own.
"""

import json

import numpy as np
import polarloc
import pykitti
import pytest
import writers
from conftest import SHARED, needs_real_data
from kiss_icp.datasets.helipr import HeLiPRDataset
from kiss_icp.datasets.mulran import MulranDataset
from kiss_icp.datasets.nclt import NCLTDataset
from nuscenes.utils.data_classes import LidarPointCloud, RadarPointCloud
from nuscenes.utils.geometry_utils import transform_matrix
from pyboreas.utils.odometry import read_traj_file_gt2
from pyboreas.utils.utils import load_lidar
from pyquaternion import Quaternion

FILES = SHARED / "data/formats"
RANDOM = np.random.default_rng(1)
SCANS = list(RANDOM.uniform([-60, -60, -3, 0], [60, 60, 9, 200], (4, 50, 4)).astype("f4"))
TIMES = [writers.FIRST_NANOSECONDS + i * 375_001_000 for i in range(4)]
POSES = np.array(
    [writers.transform([9 * i, 2 * i, 1], RANDOM.uniform(-0.3, 0.3, 3)) for i in range(4)]
)


def assert_close(found, expected, metres=1e-5):
    np.testing.assert_allclose(found, expected, atol=metres, rtol=0)


def read(folder):
    sequence = polarloc.read_sequence(folder)
    scans = [polarloc.read_scan(file, sequence.format) for file in sequence.scans]
    return scans, polarloc.read_poses(sequence)


def returns(points):
    return points[np.isfinite(points[:, :3]).all(1) & points[:, :3].any(1)]


def test_a_kitti_drive(tmp_path):
    folder = writers.kitti(tmp_path, SCANS, TIMES, POSES)
    cameras = writers.table([f"P{i}:", *np.eye(3, 4).flat] for i in range(4))
    mount = (folder / "calib.txt").read_text().splitlines()[1]
    writers.write(folder / "calib.txt", cameras + mount + "\n")
    devkit = pykitti.odometry(tmp_path, "04")
    scans, poses = read(folder)
    assert_close(scans, list(devkit.velo))
    T_camera_lidar = devkit.calib.T_cam0_velo
    assert_close(poses, np.linalg.inv(T_camera_lidar) @ devkit.poses @ T_camera_lidar)


def test_a_boreas_drive(tmp_path):
    scans, poses = read(writers.boreas(tmp_path, SCANS, TIMES, POSES))
    files = sorted(tmp_path.glob("lidar/*"))
    assert_close(scans, [load_lidar(str(file))[:, :4] for file in files])
    assert_close(poses, read_traj_file_gt2(tmp_path / "applanix/lidar_poses.csv")[0])


def test_a_nuscenes_drive(tmp_path):
    scans, poses = read(writers.nuscenes(tmp_path, SCANS, TIMES, POSES))
    files = sorted(tmp_path.glob("samples/LIDAR_TOP/*"), key=lambda file: file.name.split("__")[2])
    assert_close(scans, [LidarPointCloud.from_file(str(file)).points.T for file in files])

    def transforms(table):
        rows = json.loads((tmp_path / f"v1.0-mini/{table}.json").read_text())
        return np.array(
            [transform_matrix(r["translation"], Quaternion(r["rotation"])) for r in rows]
        )

    assert_close(poses, transforms("ego_pose") @ transforms("calibrated_sensor"))


@pytest.mark.parametrize("sensor", ["Ouster", "Velodyne", "Avia", "Aeva"])
def test_a_helipr_drive(sensor, tmp_path):
    scans, poses = read(writers.LAYOUTS[f"helipr-{sensor.lower()}"](tmp_path, SCANS, TIMES, POSES))
    loader = HeLiPRDataset(tmp_path, sensor)
    # That loader leaves out the last point.
    assert_close([scan[:-1, :3] for scan in scans], [loader.get_data(i)[:, :3] for i in range(4)])
    assert_close(poses, loader.gt_poses)


def test_a_mulran_drive(tmp_path):
    scans, poses = read(writers.mulran(tmp_path, SCANS, TIMES, POSES))
    (tmp_path / "Ouster").symlink_to("sensor_data/Ouster")
    loader = MulranDataset(tmp_path)
    assert_close([scan[:, :3] for scan in scans], [returns(loader[i][0]) for i in range(4)])
    # That loader takes the nearest pose, which is 0.5 m to one side, and has its own frame.
    T_base_lidar = loader._get_calibration()[0]
    bases = np.linalg.inv(T_base_lidar) @ loader.gt_poses @ T_base_lidar
    ours = poses @ np.linalg.inv(T_base_lidar)
    assert_close(np.linalg.inv(ours[0]) @ ours, bases, 1e-4)


def test_an_nclt_drive(tmp_path):
    folder = writers.nclt(tmp_path, SCANS, TIMES, POSES)
    scans, poses = read(folder)
    name = "groundtruth_2012-01-08.csv"
    writers.write(tmp_path / "ground_truth" / name, (tmp_path / name).read_text())
    loader = NCLTDataset(folder)
    # That loader turns z up, and takes the pose from before each scan.
    flipped = [(scan @ writers.FLIP)[:, :3] for scan in scans]
    assert_close(flipped, [loader[i][0] for i in range(4)], 1e-4)
    nearest = writers.transform([-0.5, 0, 0], [0, 0, 0]) @ poses
    assert_close(writers.FLIP @ nearest @ writers.FLIP, loader.gt_poses)


@needs_real_data
def test_real_nuscenes_files():
    file = FILES / "nuscenes-LIDAR_TOP.pcd.bin"
    assert_close(polarloc.read_scan(file), returns(LidarPointCloud.from_file(str(file)).points.T))
    sweeps = sorted(SHARED.glob("data/radar/nuscenes/*.pcd"))
    assert len(sweeps) == 2
    RadarPointCloud.disable_filters()
    for file in sweeps:
        expected = RadarPointCloud.from_file(str(file)).points[:3].T
        assert_close(polarloc.read_scan(file)[:, :3], expected)


@needs_real_data
@pytest.mark.parametrize("name", ["boreas-2021-08-05-13-34", "boreas-2021-09-02-11-42"])
def test_real_boreas_poses(name, tmp_path):
    (tmp_path / "applanix").symlink_to(FILES / name / "applanix")
    poses, times = read_traj_file_gt2(tmp_path / "applanix/lidar_poses.csv")
    for time in times:
        writers.write(tmp_path / f"lidar/{time}.bin", b"")
    assert_close(polarloc.read_poses(polarloc.read_sequence(tmp_path)), poses, 1e-6)


@needs_real_data
@pytest.mark.parametrize("sensor", ["Avia", "Aeva"])
def test_real_helipr_scans(sensor, tmp_path):
    writers.LAYOUTS[f"helipr-{sensor.lower()}"](tmp_path, SCANS, TIMES, POSES)
    file = max(tmp_path.glob("LiDAR/*/*.bin"))
    file.write_bytes((FILES / f"helipr-{sensor.lower()}.bin").read_bytes())
    expected = returns(HeLiPRDataset(tmp_path, sensor).get_data(3)[:, :3])
    assert_close(polarloc.read_scan(file)[: len(expected), :3], expected)


@needs_real_data
def test_a_real_nclt_scan():
    file = FILES / "nclt-1326652795280148.bin"
    found = (polarloc.read_scan(file, "nclt") @ writers.FLIP)[:, :3]
    expected = NCLTDataset.read_point_cloud(None, file)
    # That loader takes the values for signed, so what lies beyond 63.8 m wraps around.
    assert_close((found - expected + 1) % (0.005 * 2**16), 1, 1e-4)


@needs_real_data
def test_real_kitti_scans_and_poses(tmp_path):
    data = SHARED / "data/kitti00-scans"
    writers.write(tmp_path / "poses/00.txt", (data / "00.txt").read_text())
    (tmp_path / "sequences").mkdir()
    (tmp_path / "sequences/00").symlink_to(data)
    devkit = pykitti.odometry(tmp_path, "00")
    scans, poses = read(data)
    for scan, expected in zip(scans, devkit.velo, strict=True):
        assert_close(scan, returns(expected))
    frames = [int(file.stem) for file in sorted(data.glob("velodyne/*"))]
    T_camera_lidar = devkit.calib.T_cam0_velo
    expected = np.linalg.inv(T_camera_lidar) @ np.array(devkit.poses)[frames] @ T_camera_lidar
    assert_close(poses, expected, 1e-3)
