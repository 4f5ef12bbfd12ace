"""Small simulated inputs for the bag, manual and packaging checks: stand_ins.py DIRECTORY"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from bag_writer import write_sequence_bag
from conftest import polarloc, read_simulated_sequence


def simulate_road(directory):
    """Simulates both directions of one road, in `out` and `back`."""
    common = ["simulate", "--world", "suburb", "--length", 150, "--beams", 32, "--spacing", 3]
    common += ["--elevations", -25, 15, "--columns", 512]
    polarloc(*common, "--out", directory / "out")
    polarloc(*common, "--reverse", "--visit", 1, "--out", directory / "back")


def write_round_trip(road_directory, output_directory):
    """Joins both directions into one sequence, at a scan a second. Returns its scans and poses."""
    (scans, poses), (return_scans, return_poses) = (
        read_simulated_sequence(road_directory / "out"),
        read_simulated_sequence(road_directory / "back"),
    )
    scans, poses = scans + return_scans, np.concatenate([poses, return_poses])
    (output_directory / "scans").mkdir(parents=True)
    for i, scan in enumerate(scans):
        scan.tofile(output_directory / f"scans/{i:06}.bin")
    np.savetxt(output_directory / "times.txt", np.arange(len(scans)))
    np.savetxt(output_directory / "poses.txt", poses[:, :3].reshape(-1, 12))
    return scans, poses


if __name__ == "__main__":
    target = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as temporary_directory:
        simulate_road(Path(temporary_directory))
        write_sequence_bag(
            target / "drive.mcap", *write_round_trip(Path(temporary_directory), target / "drive")
        )
