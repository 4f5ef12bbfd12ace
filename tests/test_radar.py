import json

import numpy as np
import pytest
import writers
from conftest import parse_csv_rows, polarloc, read_simulated_sequence
from PIL import Image

BACK = ["simulate", "--world", "suburb", "--length", 150, "--spacing", 11, "--reverse"]
BACK += ["--visit", 1, "--cars-changed", 0.3]
SENSORS = ["radar-scanning", "radar-4d", "radar-chip"]
SCANNING = ["--sensor", "radar-scanning"]


@pytest.fixture(scope="module")
def radars(tmp_path_factory):
    directory = tmp_path_factory.mktemp("radars")
    for sensor in SENSORS:
        polarloc(*BACK, "--sensor", sensor, "--snow", 1, "--out", directory / sensor)
    return directory


def get_position(row):
    return [float(row["world_x"]), float(row["world_y"])]


def run_eval(*arguments):
    return json.loads(polarloc("eval", *arguments, "--json").stdout)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_radar_is_located_in_reverse_and_rejected_elsewhere(
    sensor, road_directory, radars, tmp_path
):
    rows = parse_csv_rows(
        polarloc("locate", road_directory / "site.map", radars / sensor, "--sensor", sensor).stdout
    )
    expected_poses = np.loadtxt(radars / sensor / "poses.txt")[:, [3, 7]]
    accepted = [row for row in rows if row["accepted"] == "1"]
    assert len(accepted) > 0.7 * len(rows)
    for row in accepted:
        assert get_position(row) == pytest.approx(expected_poses[int(row["query"])], abs=1)
    polarloc(*BACK, "--seed", 2, "--sensor", sensor, "--out", tmp_path)
    assert (
        ": 0 accepted"
        in polarloc("locate", road_directory / "site.map", tmp_path, "--sensor", sensor).stderr
    )


def test_info_reports_image_geometry_and_field_of_view(radars):
    def read_middle_scan(sensor):
        summary = json.loads(polarloc("info", radars / sensor, "--sensor", sensor, "--json").stdout)
        assert summary["scans"] == summary["poses"] > 0
        return summary["middle_scan"]

    image = read_middle_scan("radar-scanning")
    assert [image[key] for key in ("azimuths", "direction", "field_degrees")] == [
        400,
        "clockwise",
        360,
    ]
    assert 60 < read_middle_scan("radar-4d")["field_degrees"] < 130


def test_image_geometry_is_detected_or_requested(road_directory, radars, tmp_path):
    scan = radars / "radar-scanning/scans/000006.png"
    power = np.array(Image.open(scan))[:, 11:]

    def locate(pixels, *options, code=0):
        Image.fromarray(np.ascontiguousarray(pixels)).save(tmp_path / "1.png")
        return polarloc(
            "locate", road_directory / "site.map", tmp_path, *SCANNING, *options, code=code
        )

    expected = get_position(
        parse_csv_rows(polarloc("locate", road_directory / "site.map", scan, *SCANNING).stdout)[0]
    )
    assert get_position(parse_csv_rows(locate(power.T).stdout)[0]) == expected
    assert get_position(parse_csv_rows(locate(power).stdout)[0]) == expected
    assert "Cartesian" in locate(power[:399, :399], code=1).stderr
    mirrored = np.roll(power[::-1], 1, 0)[:, ::2].T
    message = locate(mirrored, code=1).stderr
    assert "--range-resolution" in message
    assert "--azimuth-direction" in message
    geometry = ["--range-resolution", 0.119, "--azimuth-direction"]
    found = parse_csv_rows(locate(mirrored, *geometry, "anticlockwise").stdout)[0]
    assert get_position(found) == pytest.approx(expected, abs=1.5)
    assert parse_csv_rows(locate(mirrored, *geometry, "clockwise").stdout)[0]["accepted"] == "0"
    rows = [*geometry, "anticlockwise", "--azimuth-axis", "rows"]
    assert parse_csv_rows(locate(mirrored.T[::2], *rows).stdout)[0]["accepted"] == "1"
    assert "--sensor" in polarloc("locate", road_directory / "site.map", scan, code=1).stderr
    (tmp_path / "1.png").write_bytes(scan.read_bytes()[:5000])
    assert (
        "truncated"
        in polarloc("locate", road_directory / "site.map", tmp_path, *SCANNING, code=1).stderr
    )


def test_a_radiate_image_needs_no_options(tmp_path):
    noise = np.random.default_rng(0).integers(0, 30, (576, 400), np.uint8)
    Image.fromarray(noise).save(tmp_path / "1.png")
    scan = json.loads(polarloc("info", tmp_path, *SCANNING, "--json").stdout)["middle_scan"]
    assert scan["metres_per_bin"] == pytest.approx(0.17361, abs=1e-4)
    assert scan["direction"] == "clockwise"


@pytest.mark.parametrize("has_odometry", [False, True])
def test_track_takes_radar(has_odometry, road_directory, tmp_path):
    sensor = ["--sensor", "radar-4d"]
    polarloc(*BACK[:5], "--spacing", 4, *BACK[7:], *sensor, "--out", tmp_path)
    odometry = ["--odometry", tmp_path / "poses.txt"] * has_odometry
    arguments = [road_directory / "site.map", tmp_path, *sensor, "--radar-height", 0.8, *odometry]
    rows = parse_csv_rows(polarloc("track", *arguments).stdout)
    expected = read_radar_poses(tmp_path)[:, :3, 3]
    tracked = [row for row in rows if row["state"] == "tracking"]
    assert len(tracked) > 0.8 * len(rows)
    for row in tracked:
        actual = [*get_position(row), float(row["world_z"])]
        assert actual == pytest.approx(expected[int(row["query"])], abs=0.6)


def test_detections_given_as_lidar_are_named(road_directory, radars):
    result = polarloc("locate", road_directory / "site.map", radars / "radar-4d")
    assert "--sensor radar-4d" in result.stderr
    assert (
        "--sensor"
        not in polarloc("locate", road_directory / "site.map", road_directory / "out").stderr
    )


def read_radar_poses(directory):
    poses = np.loadtxt(directory / "poses.txt").reshape(-1, 3, 4)
    return np.concatenate([poses, np.tile([0, 0, 0, 1], (len(poses), 1, 1))], 1)


def create_times(count):
    return [writers.FIRST_NANOSECONDS + i * 1_000_000_000 for i in range(count)]


@pytest.mark.parametrize(
    ("protocol", "write", "names", "scan_directory", "sensor", "T_radar_lidar"),
    [
        (
            "mulran-dcc",
            writers.mulran,
            ["DCC01", "DCC02"],
            "sensor_data/radar/polar",
            SENSORS[0],
            writers.transform([0.2, 0.02, -0.17], [0, 0, np.radians(178.77)]),
        ),
        (
            "snail-radar",
            writers.snail_radar,
            ["20240116/data2", "20240116_eve/data3"],
            "ars548/points",
            SENSORS[1],
            writers.transform([0, 0, 0], [0, 0, np.pi / 2]),
        ),
    ],
)
def test_a_named_protocol_reads_a_data_sets_radar(
    protocol, write, names, scan_directory, sensor, T_radar_lidar, road_directory, radars, tmp_path
):
    scans, poses = read_simulated_sequence(road_directory / "out")
    poses_back = read_radar_poses(radars / sensor) @ T_radar_lidar
    for name, (clouds, path) in zip(
        names, [(scans, poses), (scans[: len(poses_back)], poses_back)], strict=True
    ):
        root = tmp_path / "written" / name
        sequence = write(root, clouds, create_times(len(path)), path)
        for file in list(root.rglob("utm50r_T_xt32.txt")):
            file.rename(sequence / file.name)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        sequence.rename(tmp_path / name)
    for scan, time in zip(
        sorted((radars / sensor).glob("scans/*")), create_times(len(poses_back)), strict=True
    ):
        if sensor == SENSORS[0]:
            writers.write(
                tmp_path / names[1] / scan_directory / f"{time + 125_000_000}.png",
                scan.read_bytes(),
            )
        else:
            cloud = writers.pcd(np.fromfile(scan, "f4").reshape(-1, 4))
            writers.write(tmp_path / names[1] / scan_directory / f"{time / 1e9:.9f}.pcd", cloud)
    scores = run_eval(tmp_path, "--protocol", protocol)
    assert (scores["revisit_metres"], scores["queries"]) == (9, len(poses_back))
    # Snail-Radar counts only revisits with the same heading, and these are all in reverse.
    assert scores["revisits"] == (len(poses_back) if protocol == "mulran-dcc" else 0)
    scores = run_eval(tmp_path / names[1], "--map", tmp_path / names[0], "--sensor", sensor)
    assert scores["by_heading_degrees"][-1]["revisits"] > 0.7 * len(poses_back)
    assert scores["recall"] > 0.7
    assert scores["false_matches"] == 0


def test_nuscenes_sweeps_are_filtered_and_accumulated(road_directory, radars, tmp_path):
    points = np.fromfile(radars / "radar-chip/scans/000006.bin", "f4").reshape(-1, 4)
    expected_poses = read_radar_poses(radars / "radar-chip")[6]
    writers.nuscenes(tmp_path, [points], create_times(1), [expected_poses])
    tables = {
        name: json.loads((tmp_path / f"v1.0-mini/{name}.json").read_text())
        for name in ("sample_data", "ego_pose")
    }
    header = (
        "FIELDS x y z rest\nSIZE 4 4 4 1\nTYPE F F F I\nCOUNT 1 1 1 31\nPOINTS {}\nDATA binary\n"
    )
    for i, part in enumerate(np.array_split(points, 7)):
        T_scan_sweep = writers.transform([-2 * i, 0, 0], [0, 0, 0])
        invalid_points = np.random.default_rng(i).uniform(-40, 40, (3000, 3))
        records = np.zeros(len(part) + len(invalid_points), "3<f4,31i1")
        records["f0"] = np.vstack([part[:, :3] - T_scan_sweep[:3, 3], invalid_points])
        records["f1"][: len(part), 36 - 12] = 3
        name = f"{'sweeps' if i else 'samples'}/RADAR_FRONT/{i}.pcd"
        writers.write(tmp_path / name, header.format(len(records)).encode() + records.tobytes())
        ego = tables["ego_pose"][0]
        moved = list(ego["translation"] + expected_poses[:3, :3] @ T_scan_sweep[:3, 3])
        tables["ego_pose"].append({**ego, "token": f"r{i}", "translation": moved})
        row = {"token": f"r{i}", "prev": f"r{i + 1}", "ego_pose_token": f"r{i}", "filename": name}
        tables["sample_data"].append({**tables["sample_data"][0], **row})
    for name, rows in tables.items():
        (tmp_path / f"v1.0-mini/{name}.json").write_text(json.dumps(rows))
    scores = run_eval(tmp_path, "--map", road_directory / "out", "--sensor", "radar-chip")
    assert (scores["queries"], scores["recall"]) == (1, 1)


def test_python_locates_files_and_arrays_alike(road_directory, radars):
    api = pytest.importorskip("polarloc", reason="the sanitizers build no package")
    site, model = api.Map.open(road_directory / "site.map"), api.RadarModel.shipped()
    file = radars / "radar-scanning/scans/000006.png"
    power = np.array(Image.open(file))[:, 11:]
    azimuths = list(np.arange(400) * -2 * np.pi / 400)
    cloud = np.fromfile(radars / "radar-4d/scans/000006.bin", "f4").reshape(-1, 4)
    scans = [
        api.read_radar(file, api.RadarKind.SCANNING),
        api.RadarScan.from_image(power, azimuths, 200 / 3360),
        api.RadarScan.from_points(cloud, api.RadarKind.FOUR_D),
    ]
    matches = [site.locate(model.describe(scan)) for scan in scans]
    assert all(match.accepted for match in matches)
    assert matches[0].score == pytest.approx(matches[1].score, abs=0.01)
    with pytest.raises(api.Error, match="must be a LiDAR scan"):
        api.Map.in_memory().add(api.Place(0), model.describe(scans[0]))
    with pytest.raises(api.Error, match="range resolution"):
        model.describe(api.RadarScan.from_image(power, azimuths, 59.5))
