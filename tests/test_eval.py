import json
import shutil

import numpy as np
import pytest
import writers
from conftest import polarloc, read_simulated_sequence


def run_eval(*arguments, code=0):
    return json.loads(polarloc("eval", *arguments, "--json", code=code).stdout)


def test_the_reverse_benchmark_is_written_and_scored_by_name(tmp_path):
    polarloc("simulate", "--reverse-benchmark", "--length", 300, "--spacing", 7, "--out", tmp_path)
    scores = run_eval(tmp_path, "--protocol", "reverse")
    assert "HNSW" in scores["protocol"]
    assert scores["revisits"] == scores["queries"] > 80
    assert scores["by_heading_degrees"][-1]["revisits"] > 0.9 * scores["revisits"]
    assert scores["recall"] > 0.85
    assert scores["false_matches"] == 0


def test_the_kitti_protocol_takes_the_papers_frames(road_directory, tmp_path):
    scans, poses = read_simulated_sequence(road_directory / "out")
    frames = {2999: 0, 3000: 10, 3001: 20, 3199: 11, 3200: 1, 4540: 21}
    every = np.tile(poses[0], (4541, 1, 1))
    every[list(frames)] = poses[list(frames.values())]
    drive = writers.kitti(tmp_path, [], list(range(4541)), every)
    for frame, i in frames.items():
        writers.write(drive / f"velodyne/{frame:06}.bin", scans[i].tobytes())
    drive.rename(tmp_path / "sequences/00")
    (tmp_path / "poses/04.txt").rename(tmp_path / "poses/00.txt")
    scores = run_eval(tmp_path, "--protocol", "kitti")
    assert (scores["queries"], scores["revisits"], scores["recall"]) == (2, 1, 1)


def test_the_nclt_protocol_finds_both_days(road_directory, tmp_path):
    for way, day, part in (
        ("back", "2012-02-05", slice(-8, None)),
        ("out", "2012-01-08", slice(10)),
    ):
        scans, poses = (values[part] for values in read_simulated_sequence(road_directory / way))
        times = [writers.FIRST_NANOSECONDS + i * 375_000_000 for i in range(len(scans))]
        writers.nclt(tmp_path, scans, times, poses).rename(tmp_path / day)
        (tmp_path / "groundtruth_2012-01-08.csv").rename(tmp_path / f"groundtruth_{day}.csv")
    scores = run_eval(tmp_path, "--protocol", "nclt")
    assert (scores["queries"], scores["recall"]) == (8, 1)
    assert "has no directory" in polarloc("eval", tmp_path, "--protocol", "kitti", code=1).stderr


@pytest.mark.parametrize("save", [np.float32, np.asfortranarray])
def test_another_methods_descriptors_are_scored(save, road_directory, tmp_path):
    files = [tmp_path / "out.npy", tmp_path / "back.npy"]
    for file in files:
        np.save(file, save(read_simulated_sequence(road_directory / file.stem)[1][:, :3, 3]))
    pair = [road_directory / "back", "--map", road_directory / "out", "--descriptors"]
    scores = run_eval(*pair, *files)
    assert scores["descriptor_recall"]["1"] == 1
    assert "recall" not in scores
    np.save(files[1], np.load(files[1])[::-1])
    assert run_eval(*pair, *files)["descriptor_recall"]["1"] < 0.2
    np.save(files[1], np.load(files[1])[1:])
    assert "rows" in polarloc("eval", *pair, *files, code=1).stderr
    assert "one file for each" in polarloc("eval", *pair, files[0], code=1).stderr


def test_scan_context_finds_a_sequence_in_itself(road_directory):
    scores = run_eval(road_directory / "out", "--map", road_directory / "out", "--scan-context")
    assert scores["descriptor_recall"]["1"] == 1
    assert scores["descriptor_curve"][-1]["threshold"] == pytest.approx(1, abs=1e-4)


def test_a_bad_scan_is_left_out_of_the_scores(road_directory, tmp_path):
    back = shutil.copytree(road_directory / "back", tmp_path / "back")
    (back / "scans/000003.bin").write_bytes(b"")
    scores = run_eval(back, "--map", road_directory / "out", code=3)
    assert scores["queries"] == len(list(back.glob("scans/*"))) - 1
