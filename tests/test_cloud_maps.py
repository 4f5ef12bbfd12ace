import contextlib
import shutil
import sqlite3

import numpy as np
import polarloc as library
import pytest
import writers
from conftest import parse_csv_rows, polarloc, read_simulated_sequence

QUERY_INDICES = range(20, 30, 2)
UTM = [623425.5, 4848821.0, 150]


@pytest.fixture(scope="module")
def cloud(road_directory):
    """The outbound scans within 35 m of the middle of the road, as x, y, z and 1."""
    scans, poses = read_simulated_sequence(road_directory / "out")
    points = np.vstack(
        [np.c_[s[:, :3], np.ones(len(s))] @ p.T for s, p in zip(scans, poses, strict=True)]
    )
    return points[np.linalg.norm(points[:, :2] - poses[25, :2, 3], axis=1) < 35]


@pytest.fixture(scope="module")
def site(cloud, tmp_path_factory):
    file = writers.write(tmp_path_factory.mktemp("cloud") / "cloud.pcd", writers.pcd(cloud))
    polarloc("map", file, "--out", file.with_name("site.map"))
    return file.with_name("site.map")


def query_database(file, sql):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return database.execute(sql).fetchall()


def assert_queries_are_located(site, road_directory, T_map_world=None):
    scans = sorted(road_directory.glob("back/scans/*"))
    rows = parse_csv_rows(polarloc("locate", site, *[scans[i] for i in QUERY_INDICES]).stdout)
    expected = read_simulated_sequence(road_directory / "back")[1][QUERY_INDICES]
    if T_map_world is not None:
        expected = T_map_world @ expected
    accepted = [row for row in rows if row["accepted"] == "1"]
    assert len(accepted) >= len(rows) - 1, [row["reason"] for row in rows]
    for row in accepted:
        pose = expected[int(row["query"])]
        position = [float(row[f"world_{axis}"]) for axis in "xyz"]
        quaternion = [float(row[f"world_q{axis}"]) for axis in "xyzw"]
        assert position == pytest.approx(pose[:3, 3], abs=0.05)
        assert abs(writers.quaternion(pose[:3, :3]) @ quaternion) > np.cos(np.radians(0.5) / 2)


def test_a_cloud_alone_is_stored_once_and_locates_scans(site, road_directory):
    assert_queries_are_located(site, road_directory)
    ((place_count, geometry_bytes),) = query_database(
        site, "SELECT count(*), sum(length(geometry)) FROM places"
    )
    assert place_count > 100
    assert geometry_bytes == 0
    assert site.stat().st_size < 2e6 + 3000 * place_count


def test_maps_of_overlapping_clouds_are_merged_in_the_frame_of_the_first(
    cloud, road_directory, tmp_path
):
    T_world_middle = read_simulated_sequence(road_directory / "out")[1][25]
    forward = (cloud @ np.linalg.inv(T_world_middle).T)[:, 0]
    T_second_world = writers.transform([310, -120, 7], np.radians([0, 0, 115]))
    parts = {"first": cloud[forward < 12], "second": cloud[forward > -12] @ T_second_world.T}
    files = [tmp_path / f"{name}.map" for name in parts]
    for file, points in zip(files, parts.values(), strict=True):
        polarloc("map", writers.write(file.with_suffix(".pcd"), writers.pcd(points)), "--out", file)
    polarloc("merge", *files, "--out", tmp_path / "site.map")

    def list_positions(file):
        return np.array([place.T_world_sensor[:, 3] for place in library.Map.open(file).places()])

    first, second = map(list_positions, files)
    expected = np.vstack([first, second @ np.linalg.inv(T_second_world).T])
    assert list_positions(tmp_path / "site.map") == pytest.approx(expected, abs=0.1)
    assert_queries_are_located(tmp_path / "site.map", road_directory)


def test_poses_are_in_the_frame_of_tilted_utm_tiles(cloud, road_directory, tmp_path):
    T_map_world = writers.transform(UTM, np.radians([15, -20, 40]))
    points = cloud @ T_map_world.T
    is_east = points[:, 0] > np.median(points[:, 0])
    writers.write(tmp_path / "tiles/east.las", writers.las(points[is_east]))
    writers.write(tmp_path / "tiles/west.pcd", writers.pcd(points[~is_east], 8))
    writers.write(tmp_path / "tiles/notes.txt", "surveyed in May")
    polarloc("map", tmp_path / "tiles", "--tiles", "--out", tmp_path / "site.map")
    assert_queries_are_located(tmp_path / "site.map", road_directory, T_map_world)


def test_an_inverted_cloud_needs_up(cloud, road_directory, tmp_path):
    T_map_world = writers.transform([0, 0, 0], [np.pi, 0, 0])
    file = writers.write(tmp_path / "cloud.npy", writers.npy(cloud @ T_map_world.T))
    error = polarloc("map", file, "--out", tmp_path / "site.map", code=1).stderr
    assert "give --up as 0,0,-1" in error
    library.build_map_file(tmp_path / "site.map", library.MergedCloudInput(file, up=(0, 0, -1)))
    assert_queries_are_located(tmp_path / "site.map", road_directory, T_map_world)


def test_a_copy_shares_the_cloud_and_a_repeated_append_adds_nothing(site, road_directory, tmp_path):
    polarloc("map", site, "--out", tmp_path / "copy.map")
    polarloc("map", site.with_name("cloud.pcd"), "--out", tmp_path / "copy.map", "--append")
    for sql in ("SELECT * FROM cloud_tiles ORDER BY x, y", "SELECT * FROM viewpoints"):
        assert query_database(tmp_path / "copy.map", sql) == query_database(site, sql)
    assert_queries_are_located(tmp_path / "copy.map", road_directory)


def test_viewpoints_move_with_their_poses(site, road_directory, tmp_path):
    moved = shutil.copy(site, tmp_path / "moved.map")
    T_map_world = writers.transform([500, -20, 3], [0, 0, 1])
    poses = np.array([place.T_world_sensor for place in library.Map.open(site).places()])
    np.savetxt(tmp_path / "poses.txt", (T_map_world @ poses)[:, :3].reshape(-1, 12))
    polarloc("edit", moved, "--poses", tmp_path / "poses.txt")
    assert_queries_are_located(moved, road_directory, T_map_world)


def test_the_cloud_is_deleted_with_its_last_viewpoint(site, tmp_path):
    edited = shutil.copy(site, tmp_path / "edited.map")
    polarloc("edit", edited, "--remove", "1-100000")
    assert query_database(edited, "SELECT 1 FROM cloud_tiles")
    polarloc("edit", edited, "--remove", "0")
    assert not query_database(edited, "SELECT 1 FROM cloud_tiles")


def test_a_viewpoint_of_a_closed_map_is_added_with_its_own_geometry(site):
    with library.Map.open(site) as source:
        place, description = source.entry(50, source.model)
    copy = library.Map.in_memory()
    copy.add(place, description)
    assert len(copy.entry(50, copy.model)[1].points) == len(description.points) > 0


def test_a_corrupt_tile_is_an_error(site, road_directory, tmp_path):
    corrupt = shutil.copy(site, tmp_path / "corrupt.map")
    query_database(corrupt, "UPDATE cloud_tiles SET points = substr(points, 1, 20)")
    assert "corrupt" in polarloc("locate", corrupt, road_directory / "back", code=1).stderr


def test_unusable_inputs_are_rejected_by_name(site, tmp_path):
    wall = np.mgrid[0:1, 0:9:0.1, 0:3:0.1, 1:2].reshape(4, -1).T
    (tmp_path / "empty").mkdir()
    for arguments, message in (
        ([writers.write(tmp_path / "wall.pcd", writers.pcd(wall))], "no ground or floor"),
        ([tmp_path / "empty", "--tiles"], "no point cloud files"),
        ([site.with_name("cloud.pcd"), "--tiles"], "not a directory"),
    ):
        assert message in polarloc("map", *arguments, "--out", tmp_path / "x.map", code=1).stderr
    assert not list(tmp_path.glob("x.map*"))
