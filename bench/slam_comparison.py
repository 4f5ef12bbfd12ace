"""Compare `polarloc optimize` with kiss-slam on simulated 10 Hz sequences, on one thread each.

Neither gets odometry, and both have their default settings. polarloc's time is that of the whole
command, with its cloud and map. kiss-slam's is that of reading, registration and optimisation.
Needs `pip install kiss-slam`, and polarloc on the path.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

# The length and the speed in metres, and further options. Each route revisits its own path.
# Without smoothing the heading steps by up to 30 degrees a scan, which kiss-slam cannot track.
WORLDS = {
    "town": (560, 8, "--smooth 6"),
    "forest": (560, 8, "--smooth 6"),
    "warehouse": (100, 2, "--smooth 2"),
    "garage": (240, 4, "--smooth 2"),
}
SCANS_PER_SECOND = 10


def simulate_sequence(world: str, directory: Path, options: list[str]) -> None:
    length, speed, world_options = WORLDS[world]
    command = f"polarloc simulate --world {world} --length {length} --speed {speed} {world_options}"
    command += f" --spacing {speed / SCANS_PER_SECOND} --beams 32 --elevations -25 15"
    command += " --blocks 1 --sway 0.3"
    subprocess.run([*command.split(), *options, "--out", directory], check=True)


def read_positions(file: Path) -> np.ndarray:
    return np.loadtxt(file).reshape(-1, 3, 4)[:, :, 3]


def compute_ate(estimate: np.ndarray, reference: np.ndarray) -> float:
    """The RMS position error in metres, after a rigid alignment."""
    estimate, reference = estimate - estimate.mean(0), reference - reference.mean(0)
    left, _, right = np.linalg.svd(estimate.T @ reference)
    rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    return float(np.sqrt(np.square(estimate @ rotation - reference).sum(1).mean()))


def run_polarloc(sequence: Path) -> tuple[np.ndarray, float]:
    """The positions, and the processor seconds."""
    with tempfile.TemporaryDirectory() as directory:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["polarloc", "optimize", str(sequence), "--out", directory, "--threads", "1"]
        subprocess.run(command, check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
        return read_positions(Path(directory, "poses-0.txt")), seconds


def run_kiss_slam(sequence: Path) -> tuple[np.ndarray, float]:
    from kiss_slam.config import load_config
    from kiss_slam.slam import KissSLAM

    config = load_config(None)
    config.odometry.registration.max_num_threads = 1
    start = time.process_time()
    slam = KissSLAM(config)
    for file in sorted(sequence.glob("scans/*.bin")):
        points = np.fromfile(file, "<f4").reshape(-1, 4)[:, :3]
        slam.process_scan(points.astype(np.float64), np.array([]))
    # As its own pipeline ends.
    slam.generate_new_node()
    slam.local_map_graph.erase_last_local_map()
    poses, _ = slam.fine_grained_optimization()
    return np.array(poses)[:, :3, 3], time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the sequences are simulated and kept")
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    arguments, simulate_options = parser.parse_known_args()
    print("| World | Scans | ATE | kiss-slam | Time a scan | kiss-slam |")
    print("|---|--:|--:|--:|--:|--:|")
    for world in arguments.worlds:
        sequence = arguments.directory / world
        if not sequence.exists():
            simulate_sequence(world, sequence, simulate_options)
        reference = read_positions(sequence / "poses.txt")
        results = [run_polarloc(sequence), run_kiss_slam(sequence)]
        errors = [f"{compute_ate(positions, reference):.3f} m" for positions, _ in results]
        times = [f"{1000 * seconds / len(reference):.1f} ms" for _, seconds in results]
        print(f"| {' | '.join([world, str(len(reference)), *errors, *times])} |", flush=True)


if __name__ == "__main__":
    main()
