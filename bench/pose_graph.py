"""Measure how much drift polarloc's pose graph removes, with GTSAM and evo.

It adds drift to a sequence's poses.txt, gives that to polarloc as odometry, optimises the g2o file
and prints the absolute trajectory error before and after.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import gtsam
import numpy as np
from evo.core import metrics
from evo.core.trajectory import PosePath3D

OPTIMISE_SCRIPT = Path(__file__).resolve().parents[1] / "examples/optimise.py"
# For each metre: a bias in scale, and in roll, pitch and yaw; then a random walk on each axis.
SCALE_BIAS = 0.01
ROTATION_BIAS = np.radians([0, 0.001, 0.005])
RANDOM_WALK_SIGMA = np.array([*np.radians([0.02] * 3), *[0.02] * 3])
T_ODOMETRY_START = gtsam.Pose3(gtsam.Rot3.Yaw(2), [500, -300, 20]).matrix()


def add_drift(poses: np.ndarray, seed: int) -> np.ndarray:
    """Odometry along the poses, in a frame of its own."""
    random = np.random.default_rng(seed)
    odometry = [T_ODOMETRY_START]
    for step in np.linalg.solve(poses[:-1], poses[1:]):
        metres = np.linalg.norm(step[:3, 3])
        bias = np.concatenate([ROTATION_BIAS * metres, SCALE_BIAS * step[:3, 3]])
        error = gtsam.Pose3.Expmap(bias + random.normal(0, RANDOM_WALK_SIGMA * np.sqrt(metres)))
        odometry.append(odometry[-1] @ step @ error.matrix())
    return np.array(odometry)


def compute_position_rmse(poses: np.ndarray, ground_truth: np.ndarray, *, align: bool) -> float:
    """The root mean square of the position errors, in metres."""
    path, reference = (PosePath3D(poses_se3=list(rows)) for rows in (poses, ground_truth))
    if align:
        path.align(reference)
    ape = metrics.APE(metrics.PoseRelation.translation_part)
    ape.process_data((reference, path))
    return float(ape.get_statistic(metrics.StatisticsType.rmse))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a directory with a 12-column poses.txt")
    parser.add_argument("--map", help="locate in this map, instead of closing loops")
    parser.add_argument("--seed", type=int, default=1, help="of the drift")
    arguments, polarloc_arguments = parser.parse_known_args()
    rows = np.loadtxt(arguments.sequence / "poses.txt").reshape(-1, 3, 4)
    ground_truth = np.tile(np.eye(4), (len(rows), 1, 1))
    ground_truth[:, :3] = rows
    odometry = add_drift(ground_truth, arguments.seed)

    with tempfile.TemporaryDirectory() as directory:
        odometry_file, graph, result = (
            Path(directory, name) for name in ("odometry.txt", "graph.g2o", "result")
        )
        np.savetxt(odometry_file, odometry[:, :3].reshape(-1, 12))
        command = ["locate", arguments.map] if arguments.map else ["loops"]
        command += [
            arguments.sequence,
            "--odometry",
            odometry_file,
            "--g2o",
            graph,
            *polarloc_arguments,
        ]
        subprocess.run(["polarloc", *command], stdout=subprocess.DEVNULL, check=True)
        subprocess.run([sys.executable, OPTIMISE_SCRIPT, graph, result], check=True)
        optimised = ground_truth.copy()
        optimised[:, :3] = np.loadtxt(result).reshape(-1, 3, 4)[: len(ground_truth)]

    before = compute_position_rmse(odometry, ground_truth, align=True)
    # A map gives the frame too, so nothing is aligned for it.
    after = compute_position_rmse(optimised, ground_truth, align=not arguments.map)
    print(
        json.dumps({"before_metres": before, "after_metres": after, "removed": 1 - after / before})
    )


if __name__ == "__main__":
    main()
