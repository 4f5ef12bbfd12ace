"""Run the map-closures package on a sequence, and print its loops as a polarloc CSV.

It gets the sequence's poses.txt as odometry, which is the best that it could have, and its own
default settings. It closes loops between local maps of 100 m, so each scan of a closed map is
paired with the nearest scan of the earlier one. Needs `pip install map-closures pypcd4 scipy`.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from map_closures.config import MapClosuresConfig
from map_closures.map_closures import MapClosures
from map_closures.voxel_map import VoxelMap
from pypcd4.pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

LOCAL_MAP_METRES = 100.0
REVISIT_METRES = 5.0
GAP_SECONDS = 30.0


@dataclass
class Closure:
    earlier: range
    later: range
    T_later_earlier: np.ndarray
    inliers: int


def read_points(file: Path) -> np.ndarray:
    if file.suffix == ".pcd":
        return np.asarray(PointCloud.from_path(file).numpy(("x", "y", "z")))
    return np.fromfile(file, "<f4").reshape(-1, 4)[:, :3]


def find_closures(files: list[Path], poses: np.ndarray) -> Iterator[Closure]:
    config = MapClosuresConfig()
    detector = MapClosures(config)
    voxels = VoxelMap(config.density_map_resolution, LOCAL_MAP_METRES)
    scan_ranges: list[range] = []
    first = 0
    for i, file in enumerate(files):
        pose = np.linalg.solve(poses[first], poses[i])
        voxels.integrate_frame(read_points(file), pose)
        if np.linalg.norm(pose[:3, 3]) <= LOCAL_MAP_METRES and i + 1 < len(files):
            continue
        scan_ranges.append(range(first, i + 1))
        for candidate in detector.get_closures(len(scan_ranges) - 1, voxels.point_cloud()):
            if candidate.number_of_inliers > config.inliers_threshold:
                motion = np.asarray(candidate.pose)
                yield Closure(
                    scan_ranges[candidate.source_id],
                    scan_ranges[-1],
                    motion,
                    candidate.number_of_inliers,
                )
        voxels.remove_far_away_points(pose[:3, 3])
        remaining_points = voxels.point_cloud()
        voxels.clear()
        voxels.integrate_frame(remaining_points, np.linalg.inv(pose))
        first = i


def iterate_csv_rows(
    closure: Closure, poses: np.ndarray, times: np.ndarray
) -> Iterator[tuple[int, str]]:
    earlier = closure.T_later_earlier @ np.linalg.solve(
        poses[closure.earlier[0]], poses[closure.earlier]
    )
    for query in closure.later:
        loops = np.linalg.inv(earlier) @ np.linalg.solve(poses[closure.later[0]], poses[query])
        metres = np.linalg.norm(loops[:, :2, 3], axis=1)
        metres[times[closure.earlier] > times[query] - GAP_SECONDS] = np.inf
        best = int(metres.argmin())
        if metres[best] < 2 * REVISIT_METRES:
            pose = [*loops[best, :3, 3], *Rotation.from_matrix(loops[best, :3, :3]).as_quat()]
            yield query, ",".join(map(str, [closure.earlier[best], 1, closure.inliers, *pose]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="numbered scans, times.txt and poses.txt")
    directory: Path = parser.parse_args().sequence
    files = sorted(
        [*directory.glob("*/*.bin"), *directory.glob("*/*.pcd")], key=lambda f: int(f.stem)
    )
    times = np.loadtxt(directory / "times.txt")
    poses = np.tile(np.eye(4), (len(files), 1, 1))
    poses[:, :3] = np.loadtxt(directory / "poses.txt").reshape(-1, 3, 4)

    start = time.process_time()
    closures = sorted(find_closures(files, poses), key=lambda closure: closure.inliers)
    milliseconds = 1000 * (time.process_time() - start) / len(files)
    print(f"{len(closures)} closures, {milliseconds:.1f} ms of CPU a scan", file=sys.stderr)

    rows = {
        query: row for closure in closures for query, row in iterate_csv_rows(closure, poses, times)
    }
    print("query,match,accepted,score,x,y,z,qx,qy,qz,qw")
    for query in range(len(files)):
        print(f"{query},{rows.get(query, ',0,0,,,,,,,')}")


if __name__ == "__main__":
    main()
