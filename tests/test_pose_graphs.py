import json
import runpy
import subprocess
import sys

import gtsam
import numpy as np
import pytest
from bag_writer import rigid
from conftest import (
    ROOT,
    SHARED,
    needs_real_data,
    parse_csv_rows,
    polarloc,
    read_simulated_sequence,
)
from scipy.spatial.transform import Rotation
from stand_ins import write_round_trip


def parse_pose(values):
    return rigid(Rotation.from_quat(values[3:7]).as_rotvec(), values[:3])


def expand_upper_triangle(upper):
    matrix = np.zeros((6, 6))
    matrix[np.triu_indices(6)] = upper
    return matrix + np.triu(matrix, 1).T


def read_g2o(file):
    vertices, edges, fixed = {}, {}, []
    for tag, *fields in map(str.split, file.read_text().splitlines()):
        if tag == "VERTEX_SE3:QUAT":
            vertices[int(fields[0])] = parse_pose(np.array(fields[1:], float))
        elif tag == "EDGE_SE3:QUAT":
            values = np.array(fields[2:], float)
            edges[int(fields[0]), int(fields[1])] = (
                parse_pose(values),
                expand_upper_triangle(values[7:]),
            )
        elif tag != "#":
            assert tag == "FIX"
            fixed.append(int(fields[0]))
    return vertices, edges, fixed


def compute_g2o_cost(edge, T_from_to):
    """The chi-square of g2o's EdgeSE3."""
    delta = np.linalg.solve(edge[0], T_from_to)
    error = [*delta[:3, 3], *Rotation.from_matrix(delta[:3, :3]).as_quat(canonical=True)[:3]]
    return error @ edge[1] @ error


def measure_drift_removal(*arguments):
    line = [sys.executable, ROOT / "bench/pose_graph.py", *arguments]
    return json.loads(subprocess.check_output(line))


@pytest.fixture(scope="module")
def loops(road_directory):
    """The graph of a sequence with exact odometry, its accepted rows and its poses."""
    _, poses = write_round_trip(road_directory, road_directory / "trip")
    options = ["--odometry", road_directory / "trip/poses.txt", "--odometry-sigma", "2,3"]
    process = polarloc(
        "loops", road_directory / "trip", *options, "--g2o", road_directory / "trip.g2o"
    )
    rows = [row for row in parse_csv_rows(process.stdout) if row["accepted"] == "1"]
    assert len(rows) >= 30
    return road_directory / "trip.g2o", rows, poses


def test_the_graph_has_each_scan_step_and_loop(loops):
    file, rows, poses = loops
    vertices, edges, fixed = read_g2o(file)
    assert np.array(list(vertices.values())) == pytest.approx(poses, abs=1e-4)
    steps = {(i, i + 1) for i in range(len(poses) - 1)}
    assert edges.keys() == steps | {(int(row["match"]), int(row["query"])) for row in rows}
    assert fixed == [0]
    for (first, second), (measured, _) in edges.items():
        assert measured == pytest.approx(np.linalg.solve(poses[first], poses[second]), abs=0.2)
    # 3 m of a random walk that reaches 2 m and 3 degrees after 100 m, in half angles.
    variance = 0.03 * np.square([2] * 3 + [np.radians(1.5)] * 3)
    assert edges[0, 1][1] == pytest.approx(np.diag(1 / variance), rel=0.05)


def test_g2o_and_gtsam_give_an_error_the_cost_that_the_csv_does(loops):
    file, rows, poses = loops
    edges = read_g2o(file)[1]
    graph, _ = runpy.run_path(ROOT / "examples/optimise.py")["read_graph"](file)
    random = np.random.default_rng(1)
    for factor_index, row in enumerate(rows, len(poses) - 1):
        keys = int(row["match"]), int(row["query"])
        e = random.normal(0, [0.02] * 3 + [0.002] * 3)
        expected = (
            e
            @ expand_upper_triangle([float(row[key]) for key in row if key.startswith("info_")])
            @ e
        )
        perturbed = edges[keys][0] @ rigid(e[3:], e[:3])
        assert compute_g2o_cost(edges[keys], perturbed) == pytest.approx(expected, rel=1e-3)
        values = gtsam.Values()
        values.insert(keys[0], gtsam.Pose3())
        values.insert(keys[1], gtsam.Pose3(perturbed))
        assert 2 * graph.at(factor_index).error(values) == pytest.approx(expected, rel=1e-2)


def test_locate_ties_odometry_in_another_frame_to_the_map(road_directory, tmp_path):
    ground_truth, places = (
        read_simulated_sequence(road_directory / "back")[1],
        read_simulated_sequence(road_directory / "out")[1],
    )
    odometry = rigid([0, 0, 2], [900, -40, 7]) @ ground_truth
    np.savetxt(tmp_path / "odometry.txt", odometry[:, :3].reshape(-1, 12))
    options = ["--odometry", tmp_path / "odometry.txt", "--g2o", tmp_path / "back.g2o", "--top", 2]
    polarloc("locate", road_directory / "site.map", road_directory / "back", *options)
    vertices, edges, fixed = read_g2o(tmp_path / "back.g2o")
    assert np.array([vertices[i] for i in range(len(ground_truth))]) == pytest.approx(
        ground_truth, abs=0.5
    )
    lines = (tmp_path / "back.g2o").read_text().splitlines()
    ids = [int(line.removeprefix("# Place ")) for line in lines if line.startswith("#")]
    assert np.array([vertices[i] for i in fixed]) == pytest.approx(places[ids], abs=1e-4)
    assert 0.9 * len(ground_truth) < sum(first in fixed for first, _ in edges) <= len(ground_truth)
    result = measure_drift_removal(road_directory / "back", "--map", road_directory / "site.map")
    assert result["after_metres"] < 0.05
    assert result["removed"] >= 0.8


def test_a_graph_is_rejected_before_any_work(road_directory, tmp_path):
    def get_error(*line, code=1):
        process = polarloc(*line, code=code)
        assert process.stdout == ""
        return process.stderr

    existing_file = tmp_path / "mine.g2o"
    existing_file.write_text("mine")
    sequence = [road_directory / "out", "--odometry", road_directory / "out/poses.txt"]
    assert "--odometry" in get_error(
        "loops", road_directory / "out", "--g2o", existing_file, code=2
    )
    assert "--force" in get_error("loops", *sequence, "--g2o", existing_file)
    assert "finite" in get_error(
        "loops", *sequence, "--g2o", existing_file, "--odometry-sigma", "nan,1", code=2
    )
    assert "absent" in get_error("loops", *sequence, "--g2o", tmp_path / "absent/new.g2o")
    assert "same" in get_error("loops", *sequence, "--g2o", tmp_path / "a", "--out", tmp_path / "a")
    polarloc("map", road_directory / "out/scans", "--out", tmp_path / "bare.map")
    assert "no poses" in get_error(
        "locate", tmp_path / "bare.map", *sequence, "--g2o", tmp_path / "a"
    )
    assert existing_file.read_text() == "mine"
    polarloc("loops", *sequence, "--g2o", existing_file, "--force")
    assert existing_file.read_text().startswith("VERTEX_SE3:QUAT 0 ")


def test_loops_remove_the_drift_of_a_simulated_sequence(tmp_path):
    world = ["--world", "suburb", "--seed", 3, "--blocks", 3, "--length", 3000, "--spacing", 4]
    sensor = ["--beams", 32, "--elevations", -25, 15, "--columns", 512]
    polarloc("simulate", *world, *sensor, "--out", tmp_path)
    assert measure_drift_removal(tmp_path)["removed"] >= 0.8


@needs_real_data
def test_loops_remove_the_drift_of_kitti_columns_00(tmp_path):
    unpack = [SHARED / "tools/unpack_columns.py", SHARED / "data/kitti-columns/00.tar.gz"]
    subprocess.run([sys.executable, *unpack, tmp_path / "00"], check=True)
    assert measure_drift_removal(tmp_path / "00")["removed"] >= 0.8
