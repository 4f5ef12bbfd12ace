"""Measures on real data, which is not part of the project. Set POLARLOC_SHARED to its directory."""

import json

import numpy as np
import pytest
from conftest import BUILD, SHARED, needs_real_data, parse_csv_rows, polarloc, run_shared_tool
from PIL import Image
from polarloc import Map, Place
from writers import transform

pytestmark = needs_real_data


@pytest.mark.parametrize("name", ["nclt", "00", "05"])
def test_loops_from_scans_and_times_alone(name, tmp_path):
    reference = SHARED / "data/nclt"
    if name != "nclt":
        reference = tmp_path / "reference"
        run_shared_tool(
            "unpack_columns.py", SHARED / f"data/kitti-columns/{name}.tar.gz", reference
        )
    input_directory = tmp_path / "given"
    input_directory.mkdir()
    for path in reference.iterdir():
        if path.name != "poses.txt":
            (input_directory / path.name).symlink_to(path)
    polarloc("loops", input_directory, "--out", tmp_path / "loops.csv")
    scores = json.loads(run_shared_tool("score_loops.py", tmp_path / "loops.csv", reference))
    assert scores["false_loops"] == 0
    assert scores["recall"] >= 0.96  # Leaves room for another processor's rounding.


@pytest.mark.parametrize("case", ["garage-loops", "warehouse-loops"])
def test_no_loop_is_closed_with_another_floor_or_aisle(case, monkeypatch):
    monkeypatch.setenv("POLARLOC", str(BUILD / "bin/polarloc"))
    assert run_shared_tool("aliasing_cases.py", case).startswith(b"pass")


def locate_among_the_others(frame, directory):
    scans = SHARED / "data/kitti00-scans/velodyne"
    for scan in scans.iterdir():
        if int(scan.stem) != frame:
            (directory / scan.name).symlink_to(scan)
    polarloc("map", directory, "--out", directory / "six.map")
    return parse_csv_rows(
        polarloc("locate", directory / "six.map", scans / f"{frame:06}.bin").stdout
    )[0]


def test_a_full_kitti_scan_is_found_where_it_revisits(tmp_path):
    row = locate_among_the_others(4501, tmp_path)
    assert (row["accepted"], row["match_name"]) == ("1", "000052.bin")
    assert np.hypot(float(row["x"]), float(row["y"])) == pytest.approx(2.9, abs=1)


def test_a_full_kitti_scan_from_outside_the_map_is_rejected(tmp_path):
    assert locate_among_the_others(850, tmp_path)["accepted"] == "0"


def test_scan_context_gives_its_known_recall_on_nclt():
    scores = json.loads(polarloc("eval", SHARED / "data/nclt", "--scan-context", "--json").stdout)
    assert scores["descriptor_recall"]["1"] == pytest.approx(0.832, abs=0.015)


def locate_radar(name, directory, *options):
    data = SHARED / "data/radar" / name
    polarloc("map", data / "lidar", "--out", directory / "site.map")
    return parse_csv_rows(
        polarloc("locate", directory / "site.map", data / "radar", *options).stdout
    )


def test_a_real_4d_radar_is_found_at_its_own_lidar_frame(tmp_path):
    rows = locate_radar("astyx", tmp_path, "--sensor", "radar-4d")
    same_frame_rows = [row for row in rows if row["query"] == row["match"]]
    assert len(same_frame_rows) >= 0.95 * len(rows)
    accepted = [row for row in same_frame_rows if row["accepted"] == "1"]
    assert len(accepted) >= 0.8 * len(rows)
    assert all(np.hypot(float(row["x"]), float(row["y"])) < 2 for row in accepted)


def test_a_real_scanning_radar_in_fog_is_found_at_its_own_lidar_frame(tmp_path):
    radar_options = ["--range-resolution", 0.17361, "--azimuth-direction", "clockwise"]
    rows = locate_radar("radiate", tmp_path, "--sensor", "radar-scanning", *radar_options)
    assert [row["match"] for row in rows] == ["0", "1", "2"]
    assert [row["accepted"] for row in rows] == ["1"] * 3


def test_no_real_radar_is_accepted_in_another_continents_map(tmp_path):
    polarloc("map", SHARED / "data/nclt", "--out", tmp_path / "site.map")
    for scans, sensor in [("astyx/radar", "radar-4d"), ("oxford", "radar-scanning")]:
        arguments = [tmp_path / "site.map", SHARED / "data/radar" / scans, "--sensor", sensor]
        assert ": 0 accepted" in polarloc("locate", *arguments).stderr


def test_a_real_scanning_radar_is_found_among_places_rendered_from_a_lidar_map(tmp_path):
    data = SHARED / "data/radar/mulran"
    rows, columns = np.nonzero(
        np.asarray(Image.open(data / "kaist-lidar-map.png").convert("L")) > 127
    )
    walls = np.array([500 - (rows + 1) * 0.25, 200 - (columns + 1) * 0.25])
    route = np.loadtxt(data / "kaist03-xy-yaw.txt")
    # The map is flat, so each pixel becomes a low wall on level ground. Places are 2 m apart.
    ground = np.mgrid[-20:21:2, -20:21:2].reshape(2, -1).T
    path_metres = np.r_[0, np.linalg.norm(np.diff(route[:, :2], axis=0), axis=1).cumsum()]
    site, entries = Map.create(tmp_path / "site.map"), []
    for i in np.unique(path_metres // 2, return_index=True)[1]:
        pose = transform([*route[i, :2], 0], [0, 0, route[i, 2]])
        # The rows of the image are in order of descending x.
        first, end = np.searchsorted(rows, (500 - route[i, 0] + np.array([-80, 80])) / 0.25 - 1)
        offsets = walls[:, first:end] - route[i, :2, None]
        local_walls = offsets[:, np.abs(offsets[1]) < 80].T @ pose[:2, :2]
        layers = [(ground, -1.8), *((local_walls, height) for height in (-1, -0.5, 0))]
        scan = np.vstack([np.c_[xy, np.full(len(xy), z)] for xy, z in layers])
        entries.append((Place(i, T_world_sensor=pose), site.model.describe(scan)))
        if len(entries) == 256:
            site.add(entries)
            entries.clear()
    site.add(entries)

    def locate(scans):
        return parse_csv_rows(
            polarloc("locate", tmp_path / "site.map", *scans, "--sensor", "radar-scanning").stdout
        )

    for row in locate([data / "polar.png", data / "oxford-form.png"]):
        assert row["accepted"] == "1"
        assert (
            np.hypot(float(row["world_x"]) - route[0, 0], float(row["world_y"]) - route[0, 1]) < 3
        )
    assert [row["accepted"] for row in locate(SHARED.glob("data/radar/oxford/*.png"))] == ["0", "0"]
