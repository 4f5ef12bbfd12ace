import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polarloc
import pytest
from bag_writer import rigid
from conftest import BUILD, ROOT, parse_csv_rows, read_simulated_sequence
from conftest import polarloc as command
from stand_ins import write_round_trip


@pytest.fixture(scope="module")
def model():
    return polarloc.Model.shipped()


@pytest.fixture(scope="module")
def scan(road_directory):
    return polarloc.read_scan(road_directory / "out/scans/000010.bin")


@pytest.fixture(scope="module")
def round_trip(road_directory):
    write_round_trip(road_directory, road_directory / "round trip")
    return road_directory / "round trip"


def test_reading_gives_the_numbers_in_the_files(road_directory, scan):
    assert scan.dtype == np.float32
    assert np.array_equal(scan.ravel(), np.fromfile(road_directory / "out/scans/000010.bin", "f4"))
    drive = polarloc.read_sequence(road_directory / "out")
    assert drive.scans == sorted(road_directory.glob("out/scans/*"))
    assert drive.times_ns / 1e9 == pytest.approx(np.loadtxt(road_directory / "out/times.txt"))
    assert polarloc.read_poses(drive) == pytest.approx(
        read_simulated_sequence(road_directory / "out")[1], abs=1e-5
    )


def test_a_track_accepts_a_marginal_rejection_that_continues_a_match(road_directory):
    site = polarloc.Map.open(road_directory / "site.map")
    files = polarloc.read_sequence(road_directory / "back").scans[20:22]
    first, second = (site.model.describe(polarloc.read_scan(file)) for file in files)
    strict = polarloc.QueryOptions(threshold=np.nextafter(site.locate(second).score, 1))
    rejected = site.locate(second, strict)
    assert not polarloc.Track().follow(second, rejected, strict).accepted
    track = polarloc.Track()
    assert track.follow(first, site.locate(first)).accepted
    assert track.follow(second, rejected, strict).accepted


def test_a_scan_outside_the_poses_has_nan(road_directory, tmp_path):
    (tmp_path / "short.txt").write_text("0 1 2 3 0 0 0 1\n")
    poses = polarloc.read_poses(
        polarloc.read_sequence(road_directory / "out"), tmp_path / "short.txt"
    )
    assert list(poses[0, :, 3]) == [1, 2, 3, 1]
    assert np.isnan(poses[1:]).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_layout_of_an_array_does_not_matter(model, scan, seed):
    random = np.random.default_rng(seed)
    rows, columns = random.choice([1, 2, -1]), random.choice([1, 1, 2, -1])
    shape = len(scan) * abs(rows), random.integers(3, 7) * abs(columns)
    store = np.zeros(shape, random.choice(["f4", "f4", "f8"]), order=random.choice(["C", "C", "F"]))
    view = store[::rows, ::columns]
    view[:, :3] = scan[:, :3]
    view.flags.writeable = False
    assert np.array_equal(model.describe(view).descriptor, model.describe(scan).descriptor)


def test_a_map_and_a_track_give_the_matches_of_the_command(road_directory, tmp_path):
    scans, poses = read_simulated_sequence(road_directory / "out")
    with polarloc.Map.create(tmp_path / "new.map") as created:
        places = [polarloc.Place(10**15 + i, T_world_sensor=pose) for i, pose in enumerate(poses)]
        created.add(list(zip(places, map(created.model.describe, scans), strict=True)))
    site = polarloc.Map.open(tmp_path / "new.map")
    reader = polarloc.ScanReader(road_directory / "back")
    descriptions = [site.model.describe(frame.points) for frame in reader]
    # A threshold among the scores makes the track change some results.
    scores = sorted(site.locate(description).score for description in descriptions)
    options = polarloc.QueryOptions(threshold=scores[len(scores) // 4])
    with ThreadPoolExecutor(3) as pool:
        untracked = list(pool.map(lambda query: site.locate(query, options), descriptions))
    track = polarloc.Track(site)
    matches = [
        track.follow(*arguments, options)
        for arguments in zip(reader.stamps, descriptions, untracked, strict=True)
    ]
    assert [match.reason for match in matches] != [match.reason for match in untracked]
    threshold = ["--threshold", options.threshold]
    rows = parse_csv_rows(
        command("locate", tmp_path / "new.map", road_directory / "back", *threshold).stdout
    )
    assert [match.reason for match in matches] == [row["reason"] for row in rows]
    assert sum(match.accepted for match in matches) > 0.7 * len(rows)
    for match, row, truth in zip(
        matches, rows, read_simulated_sequence(road_directory / "back")[1], strict=True
    ):
        if match.accepted:
            best = match.best
            assert best.place.id == int(row["match"])
            assert best.place.T_world_sensor @ best.T_match_query == pytest.approx(truth, abs=0.3)
            assert best.information[1, 5] == pytest.approx(float(row["info_15"]))


def test_a_map_can_be_changed(model, scan):
    site, seen = polarloc.Map.in_memory(model), model.describe(scan)
    assert site.locate(seen).best is None
    site.add(polarloc.Place(-7, name="gate", time_ns=1_700_000_000_123_456_789), seen)
    pose = rigid([0.1, 0.2, 0.3], [500_000, 4_000_000, 3])
    site.set_poses([polarloc.Place(-7, T_world_sensor=pose)])
    place, again = site.entry(-7, model)
    assert (place.name, place.time_ns) == ("gate", 1_700_000_000_123_456_789)
    assert np.array_equal(place.T_world_sensor, pose)
    assert site.locate_top(again, 3, polarloc.QueryOptions(near=pose[:2, 3]))[0].accepted
    assert site.locate(seen, polarloc.QueryOptions(near=(0, 0))).reason == "no_candidates"
    site.remove([-7])
    assert (len(site), site.places()) == (0, [])


def test_the_examples_find_the_loops_of_the_command(round_trip):
    def loops(*options):
        rows = parse_csv_rows(command("loops", round_trip, *options).stdout)
        return [(int(row["query"]), int(row["match"])) for row in rows if row["accepted"] == "1"]

    def printed(*program, first=0):
        lines = subprocess.check_output([*program, round_trip], text=True).splitlines()
        return [(int(line.split()[0]) - first, int(line.split()[2]) - first) for line in lines]

    expected = loops()
    assert len(expected) >= 30
    assert printed(sys.executable, ROOT / "examples/close_loops.py") == expected
    assert printed(BUILD / "bin/close_loops") == expected
    expected = loops("--odometry", round_trip / "poses.txt")
    assert len(expected) >= 30
    assert printed(BUILD / "bin/odometry_loop", first=1000) == expected


def test_the_examples_run_without_times_or_poses(road_directory):
    for program in (
        [sys.executable, ROOT / "examples/close_loops.py"],
        [BUILD / "bin/close_loops"],
        [BUILD / "bin/odometry_loop"],
    ):
        with tempfile.TemporaryDirectory() as directory:
            for file in sorted(road_directory.glob("out/scans/*"))[:3]:
                shutil.copy(file, directory)
            run = subprocess.run([*program, directory], capture_output=True, check=False)
        assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")


def test_a_restored_detector_uses_its_options_and_the_odometry(model, scan, tmp_path):
    detector, seen = polarloc.LoopDetector(), model.describe(scan)
    detector.add(42, polarloc.Stamp(0, np.eye(4)), seen)
    assert detector.query(polarloc.Stamp(2 * 10**9), seen).reason == "no_candidates"
    detector.save(tmp_path / "saved.map")
    short = polarloc.LoopOptions(gap_seconds=1, gap_metres=0)
    detector = polarloc.LoopDetector.restore(tmp_path / "saved.map", short)
    assert detector.query(polarloc.Stamp(2 * 10**9), seen).best.place.id == 42
    far = polarloc.Stamp(2 * 10**9, rigid([0, 0, 0], [50, 0, 0]))
    assert detector.query(far, seen).reason == "inconsistent"


def test_bad_input_raises_and_prints_nothing(model, scan, tmp_path, capfd):
    for words, call in {
        "absent.pcd": lambda: polarloc.read_scan(tmp_path / "absent.pcd"),
        "absent.map": lambda: polarloc.Map.open(tmp_path / "absent.map"),
        "ONNX": lambda: polarloc.Model.load(__file__),
        "N x 3": lambda: model.describe(scan[:, :2]),
        "transpose": lambda: model.describe(scan.T),
        "empty": lambda: model.describe(scan[:0]),
        "metres": lambda: model.describe(scan * 1000),
        "rigid": lambda: polarloc.Stamp(0, rigid([0, 0, 1], [1, 2, 3]).T),
        "drift": lambda: polarloc.LoopDetector(options=polarloc.LoopOptions(drift=-1)),
    }.items():
        with pytest.raises(polarloc.Error, match=words):
            call()
    for seconds in (1.5, np.float64(1.5)):
        with pytest.raises(TypeError):
            polarloc.Stamp(seconds)
    assert capfd.readouterr() == ("", "")


def test_a_provider_is_used_or_rejected(model, scan):
    assert "cpu" in polarloc.Model.providers()
    site = polarloc.Map.in_memory()
    site.add(polarloc.Place(0), model.describe(scan))
    assert site.locate(model.on("cpu").describe(scan)).accepted
    with pytest.raises(polarloc.Error, match=r'no provider "abacus", only .*cpu'):
        model.on("abacus")


def test_other_threads_run_while_a_scan_is_described(model, scan):
    # With an interval this long, the other thread runs only if the call itself lets go.
    large, ticks, done = np.tile(scan, (30, 1)), [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(1)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    for _ in range(20):
        model.describe(large)
    during = len(ticks) - before
    done.set()
    thread.join()
    sys.setswitchinterval(interval)
    assert during > 0


def interruptible(*arguments):
    """Started as a terminal would, even if the tests run in the background."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_ctrl_c_raises_in_a_script(road_directory):
    script = """import polarloc, sys
model, scan = polarloc.Model.shipped(), polarloc.read_scan(sys.argv[1])
print(flush=True)
while True: model.describe(scan)"""
    with interruptible("-c", script, road_directory / "out/scans/000000.bin") as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]


def test_the_stubs_catch_a_wrong_call(tmp_path):
    (tmp_path / "wrong.py").write_text("import polarloc\npolarloc.Map.open('a').locate(3)\n")
    check = [sys.executable, "-m", "mypy", "--strict", ROOT / "examples/close_loops.py", "wrong.py"]
    errors = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert 'expected "Description"' in errors
    assert "Found 1 error" in errors, errors


def test_a_host_with_a_decimal_comma_reads_and_writes_the_same(road_directory, tmp_path):
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("no locale sources here")
    subprocess.check_call(["/usr/bin/localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de"])
    scans, poses = read_simulated_sequence(road_directory / "out")
    for i in range(3):
        np.savetxt(tmp_path / f"{i}.txt", scans[i], "%.3f")
    np.savetxt(tmp_path / "poses.txt", poses[:3, :3].reshape(-1, 12))
    script = """import locale, polarloc.__main__
locale.setlocale(locale.LC_ALL, "")
assert locale.localeconv()["decimal_point"] == ","
raise SystemExit(polarloc.__main__.main())"""

    def in_german(*arguments):
        german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de"}
        return subprocess.check_output([sys.executable, "-c", script, *arguments], env=german)

    in_german("map", tmp_path, "--out", tmp_path / "de.map")
    command("map", tmp_path, "--out", tmp_path / "c.map")
    expected = command("locate", tmp_path / "c.map", tmp_path).stdout
    assert [row["accepted"] for row in parse_csv_rows(expected)] == ["1"] * 3
    assert in_german("locate", tmp_path / "de.map", tmp_path).decode() == expected
