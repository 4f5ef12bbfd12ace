import numpy as np
import pytest
from conftest import parse_csv_rows, polarloc, read_simulated_sequence
from polarloc import Localizer, Map, ScanPipeline, ScanReader, track_frames


def read_positions(rows):
    return np.array([[float(row[f"world_{axis}"]) for axis in "xyz"] for row in rows])


def test_the_command_the_tum_file_and_python_give_the_same_poses(road_directory, tmp_path):
    arguments = [
        "track",
        road_directory / "site.map",
        road_directory / "back",
        "--tum",
        tmp_path / "poses.tum",
    ]
    rows = parse_csv_rows(polarloc(*arguments).stdout)
    assert {row["state"] for row in rows} == {"tracking"}
    positions = read_positions(rows)
    assert positions == pytest.approx(
        read_simulated_sequence(road_directory / "back")[1][:, :3, 3], abs=0.1
    )
    assert all(0 < float(row["covariance_00"]) < 0.01 for row in rows)
    tum = np.loadtxt(tmp_path / "poses.tum")
    assert tum[:, 0] == pytest.approx(np.loadtxt(road_directory / "back/times.txt"))
    assert (tum[:, 1:4] == positions).all()
    assert "exists already" in polarloc(*arguments, code=1).stderr

    estimates = []
    track_frames(
        Localizer(Map.open(road_directory / "site.map")),
        ScanPipeline(ScanReader(road_directory / "back")),
        lambda _result, estimate: estimates.append(estimate.T_world_sensor[:3, 3].copy()),
    )
    assert np.array(estimates) == pytest.approx(positions, abs=1e-4)


def test_a_wrong_initial_pose_does_not_give_a_wrong_pose(road_directory):
    poses = read_simulated_sequence(road_directory / "back")[1]
    x, y = poses[20, :2, 3]
    arguments = [
        "track",
        road_directory / "site.map",
        road_directory / "back",
        f"--initial-pose={x},{y},90",
    ]
    rows = parse_csv_rows(polarloc(*arguments).stdout)
    assert read_positions(rows) == pytest.approx(poses[:, :3, 3], abs=0.1)


def test_no_pose_is_given_outside_the_rough_position(road_directory):
    rows = parse_csv_rows(
        polarloc(
            "track", road_directory / "site.map", road_directory / "back", "--near=9000,0"
        ).stdout
    )
    assert {(row["state"], row["world_x"], row["covariance_55"]) for row in rows} == {
        ("searching", "", "")
    }


@pytest.mark.parametrize("command", ["locate", "track"])
def test_an_unmapped_floor_is_not_taken_for_the_one_below(command, garage_directory):
    rows = parse_csv_rows(
        polarloc(command, garage_directory / "site.map", garage_directory / "query").stdout
    )
    expected = np.loadtxt(garage_directory / "query/poses.txt")[:, [3, 7, 11]]
    assert expected[-1, 2] > expected[0, 2] + 5
    located = [row for row in rows if row["reason"] == "accepted"]
    assert len(located) > 15
    indices = [int(row["query"]) for row in located]
    assert read_positions(located) == pytest.approx(expected[indices], abs=1)


@pytest.fixture(scope="module")
def garage_directory(tmp_path_factory):
    """A map of a garage's ground floor, and a query that drives up two ramps from there."""
    directory = tmp_path_factory.mktemp("garage")
    route = ["simulate", "--world", "garage", "--seed", 1001, "--route", 1001, "--spacing", 1.5]
    route += ["--beams", 32, "--elevations", -22, 22]
    polarloc(*route, "--length", 226, "--out", directory / "mapped")
    polarloc("map", directory / "mapped", "--out", directory / "site.map")
    query = directory / "query"
    polarloc(*route, "--length", 330, "--visit", 1, "--cars-changed", 0.3, "--out", query)
    skipped_count = 135
    for scan in sorted(query.glob("scans/*"))[:skipped_count]:
        scan.unlink()
    for table in (query / "poses.txt", query / "times.txt"):
        table.write_text("".join(table.read_text().splitlines(keepends=True)[skipped_count:]))
    return directory
