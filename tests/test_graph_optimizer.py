import runpy

import gtsam
import numpy as np
import polarloc as library
import pytest
from bag_writer import rigid
from conftest import ROOT

STEP_SIGMAS = np.array([0.03] * 3 + [0.002] * 3)
LOOP_SIGMAS = np.array([0.03] * 3 + [0.003] * 3)
POSES_PER_LAP = 100


def create_graph(seed, corrupt_loop=None):
    """Three noisy laps of a hilly circuit. `corrupt_loop` replaces a tenth of the loops."""
    random = np.random.default_rng(seed)
    angles = np.arange(3 * POSES_PER_LAP) * 2 * np.pi / POSES_PER_LAP
    truth = np.array(
        [
            rigid([0.1 * np.sin(a), 0, 0], [0, 0, 0])
            @ rigid([0, 0, a], [(40 + a / 9) * np.sin(a), -30 * np.cos(a), np.sin(3 * a)])
            for a in angles
        ]
    )

    def measure(first, second, sigmas):
        error = random.normal(0, sigmas)
        return np.linalg.solve(truth[first], truth[second]) @ rigid(error[3:], error[:3])

    graph = library.PoseGraph()
    graph.add_vertex(0, truth[0])
    for i in range(1, len(truth)):
        step = measure(i - 1, i, STEP_SIGMAS)
        graph.add_vertex(i, graph.get_pose(i - 1) @ step)
        graph.add_odometry(i - 1, i, step, np.diag(STEP_SIGMAS**-2))
    loops = [(i - POSES_PER_LAP, i) for i in range(POSES_PER_LAP, len(truth))]
    loops = [(*loop, measure(*loop, LOOP_SIGMAS)) for loop in loops]
    is_false = np.zeros(len(loops), bool)
    is_false[random.choice(len(loops), len(loops) // 10, replace=False)] = bool(corrupt_loop)
    for loop, false in zip(loops, is_false, strict=True):
        edge = corrupt_loop(random, *loop) if false else loop
        graph.add_loop(*edge, np.diag(LOOP_SIGMAS**-2))
    return graph, truth, is_false


def list_poses(graph):
    return np.array([vertex.T_world_sensor for vertex in graph.get_vertices()])


def compute_error(graph, truth):
    return np.sqrt(np.square(list_poses(graph) - truth)[:, :3, 3].sum(1).mean())


def move_to_other_vertex(random, first, second, pose):
    return (first + int(random.integers(5, POSES_PER_LAP - 5))) % POSES_PER_LAP, second, pose


def slide_along_path(random, first, second, pose):
    return first, second, pose @ rigid([0, 0, 0], [random.uniform(2, 6), 0, 0])


def replace_pose(random, first, second, _pose):
    return first, second, rigid(random.normal(0, 1.5, 3), random.normal(0, 10, 3))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("corrupt_loop", [move_to_other_vertex, slide_along_path, replace_pose])
def test_false_loops_are_rejected_and_raise_the_error_by_under_a_tenth(seed, corrupt_loop):
    clean, truth, _ = create_graph(seed)
    initial_error = compute_error(clean, truth)
    assert clean.optimize().outlier_count == 0
    assert compute_error(clean, truth) < initial_error
    graph, _, is_false = create_graph(seed, corrupt_loop)
    summary = graph.optimize()
    assert summary.has_converged
    assert (summary.loop_count, summary.outlier_count) == (200, 20)
    assert [edge.is_outlier for edge in graph.get_edges() if edge.is_loop] == list(is_false)
    assert compute_error(graph, truth) < 1.1 * compute_error(clean, truth)


@pytest.mark.parametrize("corrupt_loop", [None, replace_pose])
def test_gtsam_reaches_the_same_optimum_from_the_odometry(corrupt_loop, tmp_path):
    graph, _, _ = create_graph(7, corrupt_loop)
    initial = gtsam.Values()
    for vertex in graph.get_vertices():
        initial.insert(vertex.id, gtsam.Pose3(vertex.T_world_sensor))
    summary = graph.optimize()
    graph.save(tmp_path / "graph.g2o")
    factors, saved = runpy.run_path(ROOT / "examples/optimise.py")["read_graph"](
        tmp_path / "graph.g2o"
    )
    initial.update(0, saved.atPose3(0))
    expected = gtsam.LevenbergMarquardtOptimizer(factors, initial).optimize()
    assert 2 * factors.error(expected) == pytest.approx(summary.chi_square, rel=1e-3)
    expected_poses = np.array([expected.atPose3(i).matrix() for i in range(expected.size())])
    assert list_poses(graph) == pytest.approx(expected_poses, abs=2e-3)


def test_fixed_vertices_and_the_first_of_each_free_component_keep_their_poses():
    graph = library.PoseGraph()
    step = rigid([0, 0, 0], [1, 0, 0])
    for vertex_id, x in {-5: 0, 7: 9, 20: 100, 21: 100, 30: 5e6}.items():
        graph.add_vertex(vertex_id, rigid([0, 0, 0], [x, 0, 0]), is_fixed=vertex_id == 7)
    graph.add_odometry(-5, 7, step, np.eye(6))
    graph.add_odometry(20, 21, step, np.eye(6))
    graph.optimize()
    assert list_poses(graph)[:, 0, 3] == pytest.approx([8, 9, 100, 101, 5e6])
    assert library.PoseGraph().optimize().has_converged


def test_invalid_vertices_and_edges_are_rejected():
    graph = library.PoseGraph()
    graph.add_vertex(0, np.eye(4))
    graph.add_vertex(1, np.eye(4))
    with pytest.raises(library.Error, match="already has a vertex with id 1"):
        graph.add_vertex(1, np.eye(4))
    for to_id, information, message in [
        (2, np.eye(6), "no vertex with id 2"),
        (0, np.eye(6), "must differ"),
        (1, np.zeros((6, 6)), "positive definite"),
        (1, np.full((6, 6), np.nan), "positive definite"),
        (1, np.tri(6) + 6 * np.eye(6), "symmetric"),
    ]:
        with pytest.raises(library.Error, match=message):
            graph.add_loop(0, to_id, np.eye(4), information)
    assert graph.get_edges() == []
