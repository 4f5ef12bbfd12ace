"""Optimises polarloc's pose graph with GTSAM: optimise.py GRAPH.g2o POSES.txt"""

import sys
from pathlib import Path
from typing import Any

import gtsam
import numpy as np

# g2o weighs half angles. GTSAM's reader puts them first, and then takes them for whole angles.
TO_WHOLE_ANGLES = np.diag([0.5, 0.5, 0.5, 1, 1, 1])


def read_graph(file: Path) -> tuple[gtsam.NonlinearFactorGraph, gtsam.Values]:
    edges, guess = gtsam.readG2o(str(file), is3D=True)
    graph = gtsam.NonlinearFactorGraph()
    for i in range(edges.size()):
        edge: Any = edges.at(i)
        first, second = edge.keys()
        information = TO_WHOLE_ANGLES @ edge.noiseModel().information() @ TO_WHOLE_ANGLES
        noise = gtsam.noiseModel.Gaussian.Information(information)
        graph.add(gtsam.BetweenFactorPose3(first, second, edge.measured(), noise))
    for line in file.read_text().splitlines():
        if line.startswith("FIX "):  # The reader skips these.
            key = int(line.split()[1])
            graph.add(gtsam.NonlinearEqualityPose3(key, guess.atPose3(key)))
    return graph, guess


if __name__ == "__main__":
    poses = gtsam.LevenbergMarquardtOptimizer(*read_graph(Path(sys.argv[1]))).optimize()
    with Path(sys.argv[2]).open("x") as out:
        np.savetxt(out, [poses.atPose3(key).matrix()[:3].ravel() for key in range(poses.size())])
