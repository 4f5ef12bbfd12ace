import contextlib
import json
import random
import resource
import shutil
import sqlite3
import subprocess
import time

import numpy as np
import onnx
import pytest
import writers
from conftest import BUILD, ROOT, parse_csv_rows, polarloc, read_simulated_sequence


def count_places(site):
    return json.loads(polarloc("info", site, "--json").stdout)["places"]


def locate(site, *arguments):
    return parse_csv_rows(polarloc("locate", site, *arguments).stdout)


def read_contents(site):
    with contextlib.closing(sqlite3.connect(site)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        joined = "places JOIN descriptors ON place = number"
        return database.execute(
            f"SELECT id, name, geometry, descriptor FROM {joined} ORDER BY id"
        ).fetchall()


@pytest.fixture
def site(road_directory, tmp_path):
    return shutil.copy(road_directory / "site.map", tmp_path / "site.map")


def test_a_sequence_is_appended_once_and_maps_merge(road_directory, site, tmp_path):
    original_count = count_places(site)
    polarloc("map", road_directory / "back", "--out", tmp_path / "back.map")
    merged = shutil.copy(site, tmp_path / "merged.map")
    polarloc("map", tmp_path / "back.map", "--out", merged, "--append")
    for _ in range(2):
        polarloc("map", road_directory / "back", "--out", site, "--append")
    assert count_places(site) == original_count + count_places(tmp_path / "back.map")
    assert read_contents(merged) == read_contents(site)
    assert locate(site, road_directory / "back/scans/000007.bin")[0]["match"] == str(
        original_count + 7
    )


def test_poses_are_updated_and_places_removed(road_directory, site, tmp_path):
    scan = road_directory / "out/scans/000020.bin"
    x = float(locate(site, scan)[0]["world_x"])
    polarloc("edit", site, "--remove", "3,20-22")
    poses = np.loadtxt(road_directory / "out/poses.txt")
    poses[:, 3] += 1000
    np.savetxt(tmp_path / "better.txt", poses)
    polarloc("edit", site, "--poses", tmp_path / "better.txt")
    (row,) = locate(site, scan)
    assert count_places(site) == len(poses) - 4
    assert row["match"] == "19"
    assert float(row["world_x"]) == pytest.approx(x + 1000, abs=0.05)
    assert "no place with id 20" in polarloc("edit", site, "--remove", "5,20", code=1).stderr
    assert count_places(site) == len(poses) - 4


def test_poses_that_could_belong_to_other_places_are_rejected(road_directory, site, tmp_path):
    polarloc("map", road_directory / "back", "--out", site, "--append")
    polarloc("edit", site, "--remove", 3)
    poses = np.loadtxt(road_directory / "back/poses.txt")
    np.savetxt(tmp_path / "timed.txt", np.c_[np.loadtxt(road_directory / "back/times.txt"), poses])
    np.savetxt(tmp_path / "long.txt", np.tile(poses, (5, 1)))
    assert (
        "times overlap" in polarloc("edit", site, "--poses", tmp_path / "timed.txt", code=1).stderr
    )
    assert "rows" in polarloc("edit", site, "--poses", tmp_path / "long.txt", code=1).stderr


def test_a_build_leaves_a_partial_file_that_is_no_map_unchanged(road_directory, tmp_path):
    notes_file = writers.write(tmp_path / "site.map.partial", "notes")
    polarloc("map", road_directory / "out", "--out", tmp_path / "site.map", code=1)
    assert notes_file.read_text() == "notes"


def test_a_query_takes_a_rough_position_and_gives_its_top_places(road_directory, site):
    scan = road_directory / "out/scans/000020.bin"
    x, y = np.loadtxt(road_directory / "out/poses.txt")[20, [3, 7]]
    top = locate(site, scan, "--top", 3, f"--near={x},{y}", "--radius", 20)
    assert top[0]["match"] == "20"
    assert {(row["query"], row["match"], row["accepted"]) for row in top[1:]} == {
        ("0", "19", "1"),
        ("0", "21", "1"),
    }
    assert locate(site, scan, f"--near={x + 900},{y}")[0]["reason"] == "no_candidates"


@pytest.mark.parametrize("name", ["survey.las", "survey.pcd"])
def test_places_are_rendered_from_a_merged_cloud_in_utm(name, road_directory, tmp_path):
    utm = writers.transform([623425.5, 4848821.0, 150], [0, 0, 0])
    scans, poses = read_simulated_sequence(road_directory / "out")
    cloud = np.vstack(
        [np.c_[s[:, :3], np.ones(len(s))] @ p.T for s, p in zip(scans, utm @ poses, strict=True)]
    )
    writers.write(
        tmp_path / name, writers.las(cloud) if name.endswith("las") else writers.pcd(cloud, 8)
    )
    np.savetxt(tmp_path / "route.txt", (utm @ poses)[:, :3].reshape(-1, 12))
    polarloc(
        "map", tmp_path / name, "--poses", tmp_path / "route.txt", "--out", tmp_path / "site.map"
    )
    ground_truth = (utm @ read_simulated_sequence(road_directory / "back")[1])[:, :3, 3]
    accepted = [
        row
        for row in locate(tmp_path / "site.map", road_directory / "back")
        if row["accepted"] == "1"
    ]
    assert len(accepted) > 0.9 * len(ground_truth)
    for row in accepted:
        position = [float(row[f"world_{axis}"]) for axis in "xyz"]
        assert position == pytest.approx(ground_truth[int(row["query"])], abs=0.15)


def test_a_format_1_map_opens_and_is_described_again_with_the_default_model(tmp_path):
    stored = ROOT / "tests/data/format-1.map"
    polarloc("map", stored, "--out", tmp_path / "newer.map")
    for site in (stored, tmp_path / "newer.map"):
        (row,) = locate(site, ROOT / "tests/data/format-1-scan.bin")
        assert count_places(site) == 3
        assert (row["accepted"], row["match"], row["match_name"]) == ("1", "1", "000001.bin")
        assert [float(row[f"world_{axis}"]) for axis in "xyz"] == pytest.approx(
            (121.576, 101.061, 1.081), abs=0.05
        )


def test_random_kills_lose_nothing_that_was_committed(long_sequence, road_directory, tmp_path):
    rng = random.Random(1)
    site, partial = tmp_path / "site.map", tmp_path / "site.map.partial"
    kill_count = resumed_count = 0
    for options in ([], ["--append"]):
        command = [BUILD / "bin/polarloc", "map", long_sequence, "--out", site, *options]

        def reset_output(options=options):
            site.unlink(missing_ok=True)
            if options:
                shutil.copy(road_directory / "site.map", site)

        reset_output()
        started = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        seconds, expected = time.monotonic() - started, read_contents(site)
        reset_output()
        committed, target_kill_count = [], kill_count + 30
        while kill_count < target_kill_count:
            with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
                try:
                    assert process.wait(rng.uniform(0, 0.7 * seconds)) == 0
                except subprocess.TimeoutExpired:
                    process.kill()
                    kill_count += 1
                resumed_count += b"in the map already" in process.stderr.read()
            current = site if site.exists() else partial
            if current is site or committed:
                assert count_places(current) >= len(committed)
            with contextlib.suppress(sqlite3.OperationalError):  # Killed before it had tables.
                committed = read_contents(current) if current.exists() else []
            assert committed == expected[: len(committed)]
            if current is site and (not options or len(committed) == len(expected)):
                assert committed == expected
                committed = []
                reset_output()
    assert resumed_count > 3


def test_a_full_disk_retains_what_was_committed(long_sequence, site):
    original_count = count_places(site)
    limit = site.stat().st_size + 500_000
    result = subprocess.run(
        [BUILD / "bin/polarloc", "map", long_sequence, "--out", site, "--append"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        restore_signals=False,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert "site.map: disk I/O error: File too large" in result.stderr
    assert original_count < count_places(site) < original_count + 200
    polarloc("map", long_sequence, "--out", site, "--append")
    assert count_places(site) == original_count + 200


def test_processes_query_while_one_appends(long_sequence, road_directory, site):
    with subprocess.Popen(
        [BUILD / "bin/polarloc", "map", long_sequence, "--out", site, "--append"]
    ) as writer:
        while True:
            assert {
                row["accepted"]
                for row in locate(site, *sorted(road_directory.glob("out/scans/*"))[:9])
            } == {"1"}
            if writer.poll() is not None:
                break
    assert writer.returncode == 0


@pytest.mark.parametrize("absolute", [False, True])
def test_a_model_cannot_read_other_files(absolute, tmp_path, monkeypatch):
    model = onnx.load(ROOT / "models/default.onnx")
    tensor = next(t for t in model.graph.initializer if t.name == "vlad.project.bias")
    (tmp_path / "other.dat").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(
        key="location", value=str(tmp_path / "other.dat") if absolute else "other.dat"
    )
    (tmp_path / "external.onnx").write_bytes(model.SerializeToString())
    monkeypatch.chdir(tmp_path)
    assert "external.onnx: is not a usable" in polarloc("info", "external.onnx", code=1).stderr
