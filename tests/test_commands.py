import json
import os
import pty
import shutil
import subprocess

import numpy as np
import pytest
from conftest import BUILD, ROOT, parse_csv_rows, polarloc

COLUMNS = "query,match,accepted,score,x,y,z,qx,qy,qz,qw,reason"


def test_locate_gives_world_poses_and_the_same_answer_on_any_thread_count(road_directory):
    text = polarloc(
        "locate", road_directory / "site.map", road_directory / "back", "--threads", 2
    ).stdout
    assert text.startswith(COLUMNS)
    assert (
        text
        == polarloc(
            "locate", road_directory / "site.map", road_directory / "back", "--threads", 1
        ).stdout
    )
    truth = np.loadtxt(road_directory / "back/poses.txt")[:, 3::4]
    rows = parse_csv_rows(text)
    assert [int(row["query"]) for row in rows] == list(range(len(truth)))
    accepted = [row for row in rows if row["accepted"] == "1"]
    assert len(accepted) > 0.9 * len(rows)
    for row in accepted:
        position = [float(row[f"world_{axis}"]) for axis in "xyz"]
        assert position == pytest.approx(truth[int(row["query"])], abs=0.5)
        assert row["match_name"] == f"{int(row['match']):06}.bin"


def test_loops_needs_neither_poses_nor_padded_names(road_directory, tmp_path):
    scans = [
        scan for way in ("out", "back") for scan in sorted((road_directory / way).glob("scans/*"))
    ]
    for number, scan in enumerate(scans):
        (tmp_path / f"{number}.bin").symlink_to(scan)
    np.savetxt(tmp_path / "times.txt", np.arange(len(scans)))
    (tmp_path / "poses.txt").write_text("1 never read")
    rows = parse_csv_rows(polarloc("loops", tmp_path).stdout)
    loops = [(int(row["query"]), int(row["match"])) for row in rows if row["accepted"] == "1"]
    assert len(loops) >= 30
    assert all(query - match > 30 and abs(query + match - len(scans)) < 6 for query, match in loops)
    assert rows[0]["reason"] == "no_candidates"
    example = subprocess.check_output([BUILD / "bin/close_loops", tmp_path], text=True)
    assert example.splitlines() == [f"{query} revisits {match}" for query, match in loops]


def test_odometry_makes_sparse_scans_usable(road_directory, tmp_path):
    random = np.random.default_rng(1)
    back = shutil.copytree(road_directory / "back", tmp_path / "back")
    for scan in back.glob("scans/*"):
        random.choice(np.fromfile(scan, "f4").reshape(-1, 4), 120, replace=False).tofile(scan)

    def accepted(*options):
        rows = parse_csv_rows(
            polarloc("locate", road_directory / "site.map", back, *options).stdout
        )
        return sum(row["accepted"] == "1" for row in rows)

    assert accepted("--odometry", back / "poses.txt") >= accepted() + 5


def test_an_upside_down_drive_is_diagnosed_and_then_located(road_directory, tmp_path):
    for scan in sorted(road_directory.glob("back/scans/*"))[:8]:
        (np.fromfile(scan, "f4").reshape(-1, 4) * np.float32([1, -1, -1, 1])).tofile(
            tmp_path / scan.name
        )
    assert "--up=0,0,-1" in polarloc("locate", road_directory / "site.map", tmp_path, code=1).stderr
    done = polarloc("locate", "--up=0,0,-1", road_directory / "site.map", tmp_path)
    assert done.stderr == "8 scans: 8 accepted\n"


def test_the_indoor_option_is_never_advised(tmp_path):
    office = ["--world", "office", "--lane", 0, "--height", 0.8, "--elevations", -22, 22]
    polarloc("simulate", *office, "--length", 20, "--beams", 32, "--out", tmp_path)
    assert "--indoor" not in polarloc("loops", tmp_path).stderr


def test_bad_scans_are_named_and_the_rest_is_kept(road_directory, tmp_path):
    good = road_directory / "out/scans/000010.bin"
    (tmp_path / "empty.bin").touch()
    (tmp_path / "short.bin").write_bytes(good.read_bytes()[:1001])
    np.full((50, 4), np.nan, "f4").tofile(tmp_path / "nan.bin")
    causes = {"empty": "is empty", "short": "is truncated", "nan": "has no valid", "gone": "cannot"}
    bad = [tmp_path / f"{name}.bin" for name in causes]
    done = polarloc("locate", road_directory / "site.map", *bad, good, code=3)
    assert [row["reason"] for row in parse_csv_rows(done.stdout)] == ["bad_scan"] * 4 + ["accepted"]
    for name, cause in causes.items():
        assert f"{name}.bin: {cause}" in done.stderr
        assert cause in polarloc("info", tmp_path / f"{name}.bin", code=1).stderr
    polarloc("map", tmp_path, "--out", tmp_path / "none.map", code=1)
    assert not list(tmp_path.glob("none.map*"))


def test_nothing_but_an_old_table_is_replaced_unasked(road_directory, tmp_path):
    site = shutil.copy(road_directory / "site.map", tmp_path)
    scan = road_directory / "back/scans/000000.bin"
    assert "--force" in polarloc("map", road_directory / "back", "--out", site, code=1).stderr
    assert "the input" in polarloc("locate", site, scan, "--out", site, code=1).stderr
    assert "exists" in polarloc("simulate", "--out", tmp_path, code=1).stderr
    assert (tmp_path / "site.map").read_bytes() == (road_directory / "site.map").read_bytes()
    for _ in range(2):
        polarloc("locate", site, scan, "--out", tmp_path / "matches.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["matches.csv", "site.map"]


def test_a_file_name_stays_text_in_the_table(road_directory, tmp_path):
    scan = shutil.copy(road_directory / "back/scans/000000.bin", tmp_path / '=1+1,"x".bin')
    (row,) = parse_csv_rows(polarloc("locate", road_directory / "site.map", scan).stdout)
    assert row["query_name"] == '\'=1+1,"x".bin'
    assert None not in row
    assert None not in row.values()


def test_info_understands_all_four_kinds(road_directory):
    def info(path):
        return json.loads(polarloc("info", path, "--json").stdout)

    scan = road_directory / "out/scans/000000.bin"
    assert info(scan)["points"] == scan.stat().st_size // 16
    assert info(scan)["height_metres"] == pytest.approx(1.8, abs=0.3)
    assert info(road_directory / "out")["path_metres"] == pytest.approx(150, abs=15)
    assert info(road_directory / "site.map")["places"] == info(road_directory / "out")["scans"]
    assert info(ROOT / "models/default.onnx")["grid"] == info(road_directory / "site.map")["grid"]


def test_eval_scores_one_drive_against_another(road_directory):
    scores = json.loads(
        polarloc("eval", road_directory / "back", "--map", road_directory / "out", "--json").stdout
    )
    assert scores["revisits"] == scores["queries"]
    assert scores["recall"] > 0.9
    assert scores["false_matches"] == 0
    assert scores["median_metres"] < 0.05


def test_a_trained_model_makes_a_map_and_can_be_trained_further(road_directory, tmp_path):
    recipe = tmp_path / "tiny.toml"
    recipe.write_text(
        "grid = {rings = 8, sectors = 16}\noptimiser.steps = 2\n"
        "network = {stages = [16], bottlenecks = 1, layers = 1, clusters = 2, descriptor = 24}\n"
    )
    quick = ["train", "--validation-places", 2, "--out"]
    model = polarloc(*quick, tmp_path / "first", "--recipe", recipe).stdout.strip()
    model = polarloc(*quick, tmp_path / "second", "--from", model).stdout.strip()
    polarloc("map", road_directory / "out", "--model", model, "--out", tmp_path / "site.map")
    assert json.loads(polarloc("info", tmp_path / "site.map", "--json").stdout)["descriptor"] == 24


def test_bench_lists_every_stage(road_directory):
    report = polarloc("bench", road_directory / "out").stdout
    for stage in ("read the file", "network", "verify", "file to match", "the refe network"):
        assert stage in report


def test_bench_scores_a_robustness_case():
    row = polarloc("bench", "--robustness", "--case", "Warehouse, 32").stdout.splitlines()[2]
    recall, false = row.split("|")[5:7]
    assert float(recall) > 0.9
    assert int(false) == 0


def test_progress_shows_only_on_a_terminal(road_directory, tmp_path):
    arguments = ["map", road_directory / "out", "--force", "--out", tmp_path / "site.map"]
    assert "\r" not in polarloc(*arguments).stderr
    ours, theirs = pty.openpty()
    with subprocess.Popen([BUILD / "bin/polarloc", *arguments], stderr=theirs):
        shown = b""
        while b"places" not in shown:
            shown += os.read(ours, 4096)
    assert b"map [" in shown


def test_a_wrong_command_line_exits_with_2():
    polarloc("loops", code=2)
    polarloc("simulate", "--out", "unused", "--beams", 3, code=2)
    assert "--recipe" in polarloc("train", "--help").stdout
