import json

import numpy as np
import pytest
import writers
from conftest import parse_csv_rows, polarloc, read_simulated_sequence

UTM = writers.transform([623425.5, 4848821.0, 150], [0, 0, 0])


def get_info(*arguments):
    return json.loads(polarloc("info", "--json", *arguments).stdout)


def get_columns(rows, names):
    return np.array([[float(row[name]) for name in names] for row in rows])


@pytest.fixture(scope="module")
def expected(road_directory):
    """The first scans of the outbound sequence, in UTM, and the scans that revisit them."""
    scans, poses = read_simulated_sequence(road_directory / "out")
    queries, truth = read_simulated_sequence(road_directory / "back")
    times = [writers.FIRST_NANOSECONDS + i * 375_001_000 for i in range(10)]
    return scans[:10], times, UTM @ poses[:10], queries[-6:], UTM @ truth[-6:]


@pytest.mark.parametrize("layout", writers.LAYOUTS)
def test_every_data_set_layout_gives_the_same_matches_and_poses(layout, expected, tmp_path):
    scans, times, poses, queries, truth = expected
    write = writers.LAYOUTS[layout]
    directory = write(tmp_path / "first", scans, times, poses)
    summary = get_info(directory)
    assert layout.startswith(summary["layout"])
    assert summary["scans"] == summary["poses"] == len(scans)
    assert summary["first_position"] == pytest.approx(poses[0, :3, 3], abs=1e-4)
    assert summary["middle_scan"]["points"] == len(scans[5])
    if layout not in ("kitti", "plain"):
        assert summary["first_nanoseconds"] == times[0]
    polarloc("map", directory, "--out", tmp_path / "site.map")

    second = write(tmp_path / "second", queries, times[:6], truth)
    rows = parse_csv_rows(polarloc("locate", tmp_path / "site.map", second).stdout)
    assert [row["reason"] for row in rows] == ["accepted"] * 6
    assert get_columns(rows, ["match"]).ravel() == pytest.approx([5, 4, 3, 2, 1, 0], abs=1)
    world = get_columns(rows, ["world_x", "world_y", "world_z"])
    assert np.abs(world - truth[:, :3, 3]).max() < 0.08


@pytest.mark.parametrize("name", writers.SCAN_FILES)
def test_every_scan_format_gives_the_same_points(name, tmp_path):
    points = np.float32([[1.5, -2, 3, 200], [0, 0, 0, 9], [-4.25, 5, -6, 7], [70, 8.125, 9, 0]])
    file = writers.write(tmp_path / name, writers.SCAN_FILES[name](points))
    summary = get_info(file)
    assert [summary[key] for key in ("points", "x", "y", "z", "intensity")] == [
        3, [-4.25, 70], [-2, 8.125], [-6, 9], [0, 200]
    ]  # fmt: skip
    file.write_bytes(file.read_bytes()[:-9])
    assert f"{name}: is truncated" in polarloc("info", file, code=1).stderr


US_FOOT = 1200 / 3937
GEOGRAPHIC = 'GEOGCS["NAD83",UNIT["degree",0.0174532925199433]]'


def pack_geo_keys(*keys):
    return {34735: np.uint16([[1, 1, 0, len(keys)], *([k, 0, 1, v] for k, v in keys)]).tobytes()}


@pytest.mark.parametrize(
    ("records", "horizontal", "vertical"),
    [
        ({2112: f'PROJCS["a",{GEOGRAPHIC},UNIT["US survey foot",{US_FOOT}]]'}, US_FOOT, US_FOOT),
        ({2112: 'COMPD_CS["a",PROJCS["b",UNIT["m",1]],VERT_CS["c",UNIT["ft",0.3048]]]'}, 1, 0.3048),
        ({2112: 'PROJCRS["a",AXIS["x",east,LENGTHUNIT["foot",0.3048,ID[9002]]]]'}, 0.3048, 0.3048),
        (pack_geo_keys((3076, 9002), (4099, 9001)), 0.3048, 1),
        ({**pack_geo_keys((3072, 2263)), 34737: "Long Island (ftUS)|"}, US_FOOT, US_FOOT),
        ({2112: GEOGRAPHIC}, 1, 1),
    ],
)
def test_las_coordinates_are_converted_to_metres(records, horizontal, vertical, tmp_path):
    records = {
        key: data.encode() if isinstance(data, str) else data for key, data in records.items()
    }
    file = writers.write(tmp_path / "a.las", writers.las(np.array([[1e3, 2e3, 9, 0]]), records))
    assert [get_info(file)[axis][0] for axis in "xyz"] == pytest.approx(
        [1e3 * horizontal, 2e3 * horizontal, 9 * vertical], abs=1e-3
    )


def test_a_las_file_in_degrees_is_an_error(tmp_path):
    content = bytearray(writers.las(np.array([[8.5, 47.3, 400, 0]]), {2112: GEOGRAPHIC.encode()}))
    content[131:147] = np.float64([1e-7, 1e-7]).tobytes()
    assert "degrees" in polarloc("info", writers.write(tmp_path / "a.las", content), code=1).stderr


@pytest.mark.parametrize("layout", ["kitti", "mulran", "nclt"])
def test_a_data_sets_pose_file_gives_the_same_poses_when_named(layout, expected, tmp_path):
    directory = writers.LAYOUTS[layout](tmp_path, *expected[:3])
    (file,) = [*tmp_path.glob("poses/*"), *tmp_path.glob("*.csv")]
    assert get_info(directory, "--poses", file) == get_info(directory)


def test_a_bin_of_five_columns_is_read_with_its_format(expected, tmp_path):
    file = writers.write(tmp_path / "a.bin", writers.records(expected[0][0], "f4", "f4"))
    assert get_info(file, "--format", "float32x5")["points"] == len(expected[0][0])
    assert "float32xN" in polarloc("info", file, "--format", "float", code=2).stderr


def test_oxfords_planes_are_read_from_its_directory_or_by_name(expected, tmp_path):
    scan = np.float32(expected[0][0] @ writers.FLIP)
    known = writers.write(tmp_path / "velodyne_left/1.bin", scan.T.tobytes())
    assert get_info(known)["z"] == pytest.approx([scan[:, 2].min(), scan[:, 2].max()], abs=1e-3)
    assert get_info(known)["height_metres"] == pytest.approx(1.8, abs=0.3)
    bare = known.rename(tmp_path / "1.bin")
    assert "--format" in polarloc("info", bare, code=1).stderr
    assert get_info(bare, "--format", "oxford")["points"] == len(scan)


@pytest.mark.parametrize("layout", ["nclt", "boreas", "nuscenes", "helipr-ouster", "helipr-avia"])
def test_another_layout_is_never_read_as_kitti(layout, expected, tmp_path):
    scans, times, poses = expected[:3]
    writers.LAYOUTS[layout](tmp_path / "set", [scans[0][:8000]], times[:1], poses[:1])
    bare = next(tmp_path.glob("set/**/*.bin")).rename(tmp_path / "scan.bin")
    assert "not in the kitti layout" in polarloc("info", bare, code=1).stderr
    assert get_info(bare, "--format", layout)["points"] == 8000


def test_pose_files_of_a_body_are_interpolated_and_moved_to_the_sensor(expected, tmp_path):
    scans, times, poses = expected[:3]
    for scan, time in zip(scans, times, strict=True):
        writers.write(tmp_path / f"scans/{time}.bin", scan.tobytes())
    T_body_sensor = writers.transform([1, 0.5, 2], [0.1, 0, 2])
    extrinsic = writers.write(tmp_path / "extrinsic.txt", writers.table(T_body_sensor))
    stamps, bodies = zip(
        *writers.straddled(times[1:], poses[1:] @ np.linalg.inv(T_body_sensor)), strict=True
    )
    rows = writers.tum(stamps, bodies)
    header = ["Time", "x", "y", "z", "qw", "qx", "qy", "qz"]
    formats = [
        "# timestamp tx ty tz qx qy qz qw\n" + writers.table(rows),
        "# " + writers.table([header] + [[*row[:4], row[7], *row[4:7]] for row in rows]),
        writers.table([header] + [[*row[:4], row[7], *row[4:7]] for row in rows], ";"),
        "t,yaw,pitch,roll,x,y,z\n"
        + writers.table(
            ([t, *writers.euler(p)[::-1], *p[:3, 3]] for t, p in zip(stamps, bodies, strict=True)),
            ",",
        ),
    ]
    for text in formats:
        file = writers.write(tmp_path / "body.csv", text)
        arguments = ["--poses", file, "--extrinsic", extrinsic, "--force"]
        polarloc("map", tmp_path, *arguments, "--out", tmp_path / "site.map")
        selected = [tmp_path / f"scans/{times[i]}.bin" for i in (0, 4)]
        first, fifth = parse_csv_rows(polarloc("locate", tmp_path / "site.map", *selected).stdout)
        assert (first["match"], first["world_x"]) == ("0", "")
        assert get_columns([fifth], ["world_x", "world_y"])[0] == pytest.approx(
            poses[4, :2, 3], abs=0.02
        )
    file = writers.write(tmp_path / "body.csv", "5 0 0 0 0 0 0 1\n6 0 0 0 0 0 0 1\n")
    assert "use the same clock" in polarloc("info", tmp_path, "--poses", file, code=1).stderr
