"""Time polarloc's command and Python package on simulated sequences of three sensors.

A time is processor time (user plus system) on one thread, in milliseconds a scan, with reading and
start-up. The programs share one core at the same time, so that other load slows them equally.
Each figure is the median over the runs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import polarloc


@dataclass
class Sensor:
    name: str
    options: str
    mapped_metres: int
    revisit_metres: int


SENSORS = [
    Sensor("120,000 points", "--beams 64 --columns 2000", 1000, 240),
    Sensor(
        "2,000 points", "--beams 32 --columns 512 --elevations -25 10 --max-points 2000", 1000, 240
    ),
    Sensor("128 beams", "--beams 128 --columns 2048 --elevations -25 15", 320, 100),
]
# The title, the subcommand and the sequence. `locate` uses the result of `map`.
WORKLOADS = [
    ("`loops`, no revisits", "loops", "mapped"),
    ("`loops`, a fifth revisits", "loops", "loop"),
    ("`map`", "map", "mapped"),
    ("`locate`, a fifth revisits", "locate", "queries"),
    ("`locate`, all revisits", "locate", "revisits"),
]
# Otherwise a baseline's linear algebra starts idle threads.
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run_program(*arguments: object) -> str:
    """Returns its standard error."""
    return subprocess.run(
        [*map(str, arguments)], capture_output=True, text=True, check=True, env=ENVIRONMENT
    ).stderr


def link_sequence(directory: Path, scans: list[Path]) -> None:
    """One scan a second, so that nearly all of a return trip is old enough to close loops."""
    (directory / "scans").mkdir(parents=True)
    for index, scan in enumerate(scans):
        (directory / f"scans/{index:06}.bin").symlink_to(scan.resolve())
    np.savetxt(directory / "times.txt", range(len(scans)), "%d")


def create_sequences(sensor: Sensor, cache: Path, directory: Path) -> None:
    """The scans are 2 m apart. Those already in `cache` are not simulated again."""

    def simulate_scans(name: str, metres: int, *options: object) -> list[Path]:
        if not (cache / name).exists():
            world = ["--world", "suburb", "--length", metres, *options, *sensor.options.split()]
            run_program("polarloc", "simulate", *world, "--out", cache / name)
        return sorted((cache / name).glob("scans/*"))

    cache.mkdir(parents=True, exist_ok=True)
    mapped = simulate_scans("mapped", sensor.mapped_metres)
    reverse = simulate_scans("reverse", sensor.revisit_metres, "--reverse", "--visit", 1)
    unmapped = simulate_scans("unmapped", sensor.mapped_metres * 2 // 5, "--seed", 2)
    (directory / "mapped").symlink_to((cache / "mapped").resolve())
    link_sequence(directory / "loop", reverse + mapped[: len(mapped) * 4 // 5])
    link_sequence(directory / "queries", unmapped + reverse[: len(unmapped) // 2] + unmapped)
    link_sequence(directory / "revisits", 2 * (reverse + reverse[::-1]))


def measure_command_seconds(
    program: str | Path, subcommand: str, sequence: Path, map_file: Path
) -> float:
    arguments: dict[str, list[str | Path]] = {
        "loops": [sequence],
        "map": [sequence, "--out", map_file, "--force"],
        "locate": [map_file, sequence],
    }
    command = [program, subcommand, *arguments[subcommand], "--threads", "1"]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime


def measure_python_seconds(subcommand: str, sequence: Path, map_file: Path) -> float:
    start = time.thread_time()
    reader = polarloc.ScanReader(sequence)
    if subcommand == "map":
        map_file.unlink(missing_ok=True)
        polarloc.build_map_file(map_file, reader, options=polarloc.BuildOptions(thread_count=1))
    elif subcommand == "loops":
        detector = polarloc.LoopDetector()
        for index, frame in enumerate(reader):
            detector.update(index, frame.stamp, detector.model.describe(frame.points))
    else:
        site = polarloc.Map.open(map_file)
        track = polarloc.Track(site)
        for frame in reader:
            description = site.model.describe(frame.points)
            track.follow(frame.stamp, description, site.locate(description))
    return time.thread_time() - start


def measure_peer_ms(sequence: Path) -> float:
    script = Path(__file__).with_name("map_closures_loops.py")
    return float(re.findall(r"([\d.]+) ms", run_program(sys.executable, script, sequence))[0])


def measure_workload(
    subcommand: str, sequence: Path, baseline: Path | None, run_count: int
) -> list[str]:
    """The command's time, the baseline's, their ratio, and the ratio of Python to the command."""
    directory = sequence.parent
    jobs = [
        partial(
            measure_command_seconds, "polarloc", subcommand, sequence, directory / "command.map"
        ),
        partial(measure_python_seconds, subcommand, sequence, directory / "python.map"),
    ]
    if baseline:
        jobs.append(
            partial(measure_command_seconds, baseline, subcommand, sequence, directory / "old.map")
        )
    with ThreadPoolExecutor(len(jobs)) as pool:
        seconds = np.array([list(pool.map(lambda job: job(), jobs)) for _ in range(run_count)])
    times_ms = np.median(seconds, axis=0) * 1000 / len(polarloc.ScanReader(sequence))
    ratios = np.median(seconds / seconds[:, :1], axis=0)
    baseline_fields = [f"{times_ms[2]:.1f}", f"{ratios[2]:.2f}"] if baseline else ["", ""]
    return [f"{times_ms[0]:.1f}", *baseline_fields, f"{ratios[1]:.2f}"]


def measure_latencies(
    sequence: Path,
    model: polarloc.Model,
    update: Callable[[int, polarloc.Stamp, polarloc.Description], object],
) -> list[str]:
    """The median, the 99th percentile and their ratio: of `update`, then with `describe`."""
    seconds = []
    for index, frame in enumerate(polarloc.ScanReader(sequence)):
        start = time.thread_time()
        description = model.describe(frame.points)
        middle = time.thread_time()
        update(index, frame.stamp, description)
        end = time.thread_time()
        seconds.append((end - middle, end - start))
    fields = []
    for times_ms in 1000 * np.transpose(seconds):
        typical, slow = median(times_ms), np.percentile(times_ms, 99)
        fields += [f"{value:.1f}" for value in (typical, slow, slow / typical)]
    return fields


def measure_updates(directory: Path) -> dict[str, list[str]]:
    detector = polarloc.LoopDetector()
    site = polarloc.Map.open(directory / "command.map")
    localizer = polarloc.Localizer(site)
    return {
        "`LoopDetector`": measure_latencies(directory / "loop", detector.model, detector.update),
        "`Localizer`": measure_latencies(
            directory / "revisits", site.model, lambda _, *scan: localizer.update(*scan)
        ),
    }


def print_row(fields: list[str]) -> None:
    print(f"| {' | '.join(fields)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="another polarloc command, such as 0.4.2")
    parser.add_argument("--peer", action="store_true", help="see map_closures_loops.py")
    parser.add_argument("--cache", type=Path, help="a directory that retains the simulated scans")
    parser.add_argument("--runs", type=int, default=5, help="of each program; 5 by default")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Scans | Workload | ms | Baseline | Speed-up | Python / command | map-closures |")
    print("|---|---|--:|--:|--:|--:|--:|")
    update_rows = []
    for sensor in SENSORS:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            cache = (arguments.cache or directory) / re.sub(r"\W", "", sensor.name)
            create_sequences(sensor, cache, directory)
            for title, subcommand, sequence in WORKLOADS:
                fields = measure_workload(
                    subcommand, directory / sequence, arguments.baseline, arguments.runs
                )
                has_peer = arguments.peer and (subcommand, sequence) == ("loops", "mapped")
                peer_ms = f"{measure_peer_ms(directory / sequence):.1f}" if has_peer else ""
                print_row([sensor.name, title, *fields, peer_ms])
            update_rows += [
                [sensor.name, title, *fields]
                for title, fields in measure_updates(directory).items()
            ]
    print(
        "\n| Scans | `update` of | Median | 99 % | Ratio | With `describe`: median | 99 % | Ratio |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for row in update_rows:
        print_row(row)


if __name__ == "__main__":
    main()
