"""Compare a Localizer with small-gicp's scan-to-map GICP, on one thread and the same scans.

Both sequences need poses in one frame. small-gicp runs at its default settings on the merged mapped
scans, from the true first pose and then at constant velocity. Each time includes preprocessing the
scan, and excludes reading it and building the map. Needs `pip install small-gicp`.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polarloc
import small_gicp

Tracker = Callable[[int, np.ndarray], np.ndarray | None]


def read_posed_scans(directory: Path) -> tuple[list[np.ndarray], np.ndarray]:
    sequence = polarloc.read_sequence(directory)
    scans = [np.asarray(polarloc.read_scan(file))[:, :3] for file in sequence.scans]
    return scans, np.array(polarloc.read_poses(sequence))


def create_polarloc_tracker(scans: list[np.ndarray], poses: np.ndarray) -> Tracker:
    site = polarloc.Map.in_memory()
    model = site.model
    for index, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
        site.add(polarloc.Place(index, T_world_sensor=pose), model.describe(scan))
    localizer = polarloc.Localizer(site)

    def track(index: int, scan: np.ndarray) -> np.ndarray | None:
        estimate = localizer.update(polarloc.Stamp(index * 10**8), model.describe(scan))
        pose: np.ndarray | None = estimate.T_world_sensor
        return pose

    return track


def create_gicp_tracker(scans: list[np.ndarray], poses: np.ndarray, start: np.ndarray) -> Tracker:
    merged = [scan @ pose[:3, :3].T + pose[:3, 3] for scan, pose in zip(scans, poses, strict=True)]
    target, tree = small_gicp.preprocess_points(np.vstack(merged))
    history = [start, start]

    def track(_index: int, scan: np.ndarray) -> np.ndarray:
        source, _ = small_gicp.preprocess_points(scan)
        guess = history[-1] @ np.linalg.inv(history[-2]) @ history[-1]
        history.append(small_gicp.align(target, source, tree, guess).T_target_source)
        return history[-1]

    return track


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mapped", type=Path)
    parser.add_argument("queries", type=Path)
    arguments = parser.parse_args()
    mapped = read_posed_scans(arguments.mapped)
    scans, poses = read_posed_scans(arguments.queries)
    trackers = {
        "polarloc": create_polarloc_tracker(*mapped),
        "small-gicp": create_gicp_tracker(*mapped, poses[0]),
    }
    rows: dict[str, list[tuple[float, float, float]]] = {name: [] for name in trackers}
    for index, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
        for name, track in trackers.items():
            start = time.process_time()
            estimate = track(index, scan)
            milliseconds = 1000 * (time.process_time() - start)
            if estimate is not None:
                error = np.linalg.inv(pose) @ estimate
                degrees = np.degrees(np.linalg.norm(error[:3, :3] - np.eye(3)) / np.sqrt(2))
                rows[name].append((milliseconds, float(np.linalg.norm(error[:3, 3])), degrees))
    print("| Method | Poses | Median ms | Metres | Degrees |\n|---|--:|--:|--:|--:|")
    for name, values in rows.items():
        milliseconds, metres, degrees = np.median(values, axis=0)
        print(f"| {name} | {len(values)} | {milliseconds:.1f} | {metres:.4f} | {degrees:.3f} |")


if __name__ == "__main__":
    main()
