"""Scans that are not upright 3-D scans in the sensor's frame."""

import json

import numpy as np
import pytest
import writers
from conftest import parse_csv_rows, polarloc, read_simulated_sequence

UTM = writers.transform([623425.5, 4848821.0, 150], [0, 0, 1])


def transform_points(pose, scan):
    return np.column_stack([scan[:, :3] @ pose[:3, :3].T + pose[:3, 3], scan[:, 3]])


def locate_positions(road_directory, *arguments):
    rows = parse_csv_rows(polarloc("locate", road_directory / "site.map", *arguments).stdout)
    assert [row["reason"] for row in rows] == ["accepted"] * len(rows)
    return np.array([[float(row[f"world_{axis}"]) for axis in "xyz"] for row in rows])


@pytest.fixture(scope="module")
def sequence(road_directory):
    """Scans, their poses from an odometry that starts at its origin, and their true positions."""
    scans, poses = read_simulated_sequence(road_directory / "out")
    return scans[:24:2], np.linalg.solve(poses[0], poses[:24:2]), poses[:24:2, :3, 3]


@pytest.mark.parametrize("T_world_odometry", [np.eye(4), UTM])
def test_world_frame_files_are_transformed_by_their_poses(
    T_world_odometry, road_directory, sequence, tmp_path
):
    scans, poses, positions = sequence
    poses = T_world_odometry @ poses
    for i, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
        writers.write(tmp_path / f"scans/{i}.pcd", writers.pcd(transform_points(pose, scan), 8))
    assert "world frame" in polarloc("loops", tmp_path, code=1).stderr
    file = writers.write(tmp_path / "other.txt", writers.table(pose[:3].flat for pose in poses))
    polarloc("map", tmp_path, "--poses", file, "--out", tmp_path / "world.map")
    rows = parse_csv_rows(
        polarloc("locate", tmp_path / "world.map", road_directory / "out/scans/000020.bin").stdout
    )
    assert [float(rows[0][f"world_{axis}"]) for axis in "xyz"] == pytest.approx(
        poses[10, :3, 3], abs=0.05
    )
    file.rename(tmp_path / "poses.txt")
    assert locate_positions(road_directory, tmp_path) == pytest.approx(positions, abs=0.05)


def test_the_frame_of_a_short_sequence_can_be_stated(road_directory, sequence, tmp_path):
    scans, poses, positions = sequence
    writers.write(tmp_path / "0.npy", writers.npy(transform_points(poses[1], scans[1])))
    assert "world frame" in polarloc("loops", tmp_path, "--scan-frame", "world", code=1).stderr
    writers.write(tmp_path / "poses.txt", writers.table([poses[1, :3].flat]))
    located = locate_positions(road_directory, tmp_path, "--scan-frame", "world")
    assert located == pytest.approx(positions[1:2], abs=0.05)


@pytest.mark.parametrize("is_world_frame", [False, True])
def test_a_pcd_viewpoint_applies_only_to_world_frame_points(
    is_world_frame, road_directory, sequence, tmp_path
):
    scans, poses, positions = sequence
    for i, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
        points = transform_points(pose, scan) if is_world_frame else scan
        writers.write(tmp_path / f"{i}.pcd", writers.pcd(points, viewpoint=pose))
    assert locate_positions(road_directory, tmp_path) == pytest.approx(positions, abs=0.05)
    assert locate_positions(road_directory, tmp_path / "11.pcd") == pytest.approx(
        positions[11:], abs=0.05
    )


def test_a_forward_facing_sensor_is_not_taken_for_a_world_frame(sequence, tmp_path):
    scans, poses, _ = sequence
    for i, scan in enumerate(scans):
        in_view = scan[scan[:, 0] > 2 * np.abs(scan[:, 1])]
        writers.write(tmp_path / f"{i}.bin", in_view.tobytes())
    expected = json.loads(polarloc("info", tmp_path, "--json").stdout)["middle_scan"]
    writers.write(tmp_path / "poses.txt", writers.table(pose[:3].flat for pose in poses))
    assert json.loads(polarloc("info", tmp_path, "--json").stdout)["middle_scan"] == expected


@pytest.mark.parametrize(
    ("angles", "height"), [([np.pi, 0, 0], 0), ([np.pi, 0, 0], 1.3), ([0, np.pi / 4, 0], 0)]
)
def test_a_tilted_mount_is_an_error_that_names_the_up_direction(
    angles, height, road_directory, sequence, tmp_path
):
    scans, _, positions = sequence
    T_mounted_upright = writers.transform([0, 0, 0], angles) @ writers.transform(
        [0, 0, height], [0, 0, 0]
    )
    for i, scan in enumerate(scans):
        writers.write(tmp_path / f"{i}.npy", writers.npy(transform_points(T_mounted_upright, scan)))
    option = polarloc("locate", road_directory / "site.map", tmp_path, code=1).stderr.split()[-1]
    up = np.float64(option.removeprefix("--up=").split(","))
    assert up == pytest.approx(T_mounted_upright[:3, 2], abs=0.11)
    assert locate_positions(road_directory, tmp_path, option)[:, :2] == pytest.approx(
        positions[:, :2], abs=0.2
    )
    polarloc("locate", road_directory / "site.map", tmp_path, "--up=0,0,1")


def test_a_planar_laser_scan_is_an_error(tmp_path):
    azimuths = np.linspace(-2, 2, 720)
    ranges = 6 + np.sin(5 * azimuths)
    points = np.column_stack([ranges * np.cos(azimuths), ranges * np.sin(azimuths), [0.3] * 720])
    writers.write(tmp_path / "scans/0.npy", writers.npy(points))
    result = polarloc("map", tmp_path, "--out", tmp_path / "site.map", code=1)
    assert "2-D laser scanner" in result.stderr
    assert not (tmp_path / "site.map").exists()
