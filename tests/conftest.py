import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("POLARLOC_BUILD", ROOT / "build"))
EMULATOR = os.environ.get("POLARLOC_EMULATOR", "").split()


SHARED = Path(os.environ.get("POLARLOC_SHARED", ROOT.parent / "shared"))
needs_real_data = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="no real data here")


def polarloc(*arguments, code=0):
    command = [*EMULATOR, BUILD / "bin/polarloc", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == code, process.stderr
    return process


def run_shared_tool(name, *arguments):
    return subprocess.check_output([sys.executable, "-B", SHARED / "tools" / name, *arguments])


def parse_csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_simulated_sequence(directory):
    """A simulated sequence's scans, within 90 m, and its poses as 4 x 4 matrices."""
    scans = [np.fromfile(file, "f4").reshape(-1, 4) for file in sorted(directory.glob("scans/*"))]
    poses = np.tile(np.eye(4), (len(scans), 1, 1))
    poses[:, :3] = np.loadtxt(directory / "poses.txt").reshape(-1, 3, 4)
    return [scan[np.abs(scan).max(1) < 90] for scan in scans], poses


@pytest.fixture(scope="session")
def road_directory(tmp_path_factory):
    """A simulated road driven out and back, and a map of the outbound sequence."""
    directory = tmp_path_factory.mktemp("drivés and maps")
    common = ["simulate", "--world", "suburb", "--length", 150, "--beams", 32, "--spacing", 3]
    common += ["--elevations", -25, 15, "--cars-changed", 0.3]
    polarloc(*common, "--out", directory / "out")
    polarloc(*common, "--reverse", "--visit", 1, "--out", directory / "back")
    polarloc("map", directory / "out", "--out", directory / "site.map")
    return directory


@pytest.fixture(scope="session")
def long_sequence(road_directory, tmp_path_factory):
    """200 subsampled scans, which take several commits."""
    directory = tmp_path_factory.mktemp("long")
    scans = read_simulated_sequence(road_directory / "out")[0]
    for i in range(200):
        scans[i % len(scans)][i % 7 :: 7].tofile(directory / f"{i}.bin")
    return directory
