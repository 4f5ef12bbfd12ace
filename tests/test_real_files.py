"""Reads files that other tools wrote, which are not part of the project, and checks every value."""

import laspy
import numpy as np
import polarloc
import pytest
from conftest import SHARED, needs_real_data
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

pytestmark = needs_real_data
FILES = SHARED / "data/formats"


def pcd(file):
    table = PointCloud.from_path(file).pc_data
    return [table[name] for name in ("x", "y", "z", "intensity") if name in table.dtype.names]


def las(file):
    cloud = laspy.read(file)
    return [cloud.x, cloud.y, cloud.z, cloud.intensity]


def ply(file):
    header, body = file.read_bytes().split(b"end_header\n", 1)
    return np.frombuffer(body, "<f4").reshape(-1, header.count(b"property float")).T


def packed(*fields):
    def read(file):
        table = np.fromfile(file, ",".join(fields))
        return [table[name] for name in table.dtype.names[:4]]

    return read


def nclt(file):
    *position, intensity = packed("<u2", "<u2", "<u2", "u1", "u1")(file)
    return [*(np.array(position) * 0.005 - 100), intensity]


@pytest.mark.parametrize(
    ("name", "layout", "reader"),
    [
        ("ascii.pcd", "", pcd),
        ("compressed-mixed-types.pcd", "", pcd),
        ("padding-fields.pcd", "", pcd),
        ("ten-fields.pcd", "", pcd),
        ("vlp16-with-nan.pcd", "", pcd),
        ("simple.las", "", las),
        ("simple.laz", "", las),
        ("ply-pair/source.ply", "", ply),
        ("ply-pair/target.ply", "", ply),
        ("kitti00-000026.npy", "", lambda file: np.load(file).T),
        ("rellis-ouster64.bin", "", packed(*["<f4"] * 4)),
        ("nuscenes-LIDAR_TOP.pcd.bin", "", packed(*["<f4"] * 5)),
        ("nclt-1326652795280148.bin", "nclt", nclt),
        ("helipr-avia.bin", "helipr-avia", packed(*["<f4"] * 3, *["u1"] * 3, "<u4")),
        ("helipr-aeva.bin", "helipr-aeva", packed(*["<f4"] * 5, "<i4", "u1", "<f4")),
    ],
)
def test_every_value_agrees_with_an_independent_reader(name, layout, reader):
    expected = np.column_stack([np.float64(column) for column in reader(FILES / name)])
    returns = np.isfinite(expected[:, :3]).all(1) & (np.abs(expected[:, :3]) > 1e-9).any(1)
    found = polarloc.read_scan(FILES / name, layout)[:, : expected.shape[1]]
    np.testing.assert_allclose(found, expected[returns], rtol=1e-7, atol=2e-5)


@pytest.mark.parametrize("name", ["boreas-2021-08-05-13-34", "boreas-2021-09-02-11-42"])
def test_boreas_poses_follow_the_convention_of_its_devkit(name, tmp_path):
    table = np.loadtxt(FILES / name / "applanix/lidar_poses.csv", delimiter=",", skiprows=1)
    (tmp_path / "applanix").symlink_to(FILES / name / "applanix")
    (tmp_path / "lidar").mkdir()
    for line in (tmp_path / "applanix/lidar_poses.csv").read_text().splitlines()[1:]:
        (tmp_path / f"lidar/{line.split(',')[0]}.bin").touch()
    poses = polarloc.read_poses(polarloc.read_sequence(tmp_path))
    np.testing.assert_allclose(poses[:, :3, 3], table[:, 1:4], atol=1e-6, rtol=0)
    turns = Rotation.from_euler("XYZ", -table[:, 7:10]).as_matrix()
    np.testing.assert_allclose(poses[:, :3, :3], turns, atol=1e-6)
