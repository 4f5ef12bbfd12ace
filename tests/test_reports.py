import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import parse_csv_rows, polarloc, read_simulated_sequence

# Clicks the first scan of the trajectory, and counts the colours of each canvas.
PROBE = """<script>
const scale = route.clientWidth / route.width;
const [x, y] = project(queries[pictured[0].query].at ?? [0, 0]).map((v) => v * scale);
const box = route.getBoundingClientRect();
route.dispatchEvent(new MouseEvent("click", { clientX: box.left + x, clientY: box.top + y }));
const colours = [...document.querySelectorAll("canvas")].map((canvas) => new Set(new Uint32Array(
  canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size);
const details = $("details").textContent;
const text = document.body.innerText;
document.body.textContent = `PROBE${JSON.stringify({ colours, details, text })}`;
</script>"""


def browse(page, script=""):
    if not shutil.which("chromium"):
        pytest.skip("no chromium here")
    page.write_text(page.read_text() + script)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--window-size=1280,1000", f"--user-data-dir={page.parent / 'profile'}"]
    return subprocess.check_output(["chromium", *options, page.as_uri()], text=True, timeout=300)


def probe(page):
    return json.loads(re.search(r"<body>PROBE(.*)</body>", browse(page, PROBE))[1])


def test_a_click_on_a_match_shows_both_scans(road_directory, tmp_path):
    page = tmp_path / "report.html"
    polarloc("eval", road_directory / "back", "--map", road_directory / "out", "--report", page)
    seen = probe(page)
    assert re.match(r"00000[01].bin matches", seen["details"])
    assert len(seen["colours"]) == 7
    assert min(seen["colours"]) > 2


def test_a_rejected_scan_has_its_overlay_and_statistics(road_directory, tmp_path):
    page = tmp_path / "report.html"
    scan = road_directory / "back/scans/000010.bin"
    options = ["--threshold", 1, "--statistics", "--report", page]
    (row,) = parse_csv_rows(polarloc("locate", road_directory / "site.map", scan, *options).stdout)
    result = probe(page)
    assert (
        f"rejected as {row['reason']}. Its best candidate is {row['match_name']}"
        in result["details"]
    )
    assert min(result["colours"][2:5]) > 2
    correlation = re.search(r"\ncorrelation\s(\S+)", result["text"])[1]
    assert float(correlation) == pytest.approx(float(row["correlation"]), abs=0.002)


def test_the_report_of_track_has_the_map_and_each_state(road_directory, tmp_path):
    report = tmp_path / "report.json"
    rows = parse_csv_rows(
        polarloc(
            "track", road_directory / "site.map", road_directory / "back", "--report", report
        ).stdout
    )
    data = json.loads(report.read_text())
    assert [row["state"] for row in data["rows"]] == [row["state"] for row in rows]
    assert data["queries"][-1]["at"] == pytest.approx(
        [float(rows[-1]["world_x"]), float(rows[-1]["world_y"])], abs=0.001
    )

    image = data["map"]
    y, x = np.divmod(np.cumsum(image["gaps"]), image["width"])
    cells = image["origin"] + image["cell_metres"] * np.c_[x, y]
    scans, poses = read_simulated_sequence(road_directory / "out")
    points = scans[20][scans[20][:, 2] > 0][::50, :3] @ poses[20, :2, :3].T + poses[20, :2, 3]
    assert np.median([np.linalg.norm(cells - point, axis=1).min() for point in points]) < 0.2


def test_a_file_name_stays_text_in_the_page(road_directory, tmp_path):
    name = "<!--<script><b>1.bin"
    scan = shutil.copy(road_directory / "back/scans/000010.bin", tmp_path / name)
    polarloc("locate", road_directory / "site.map", scan, "--report", tmp_path / "report.html")
    assert probe(tmp_path / "report.html")["details"].startswith("&lt;!--&lt;script&gt;&lt;b&gt;1")


def test_a_report_of_50000_scans_stays_small_and_usable(road_directory, tmp_path):
    (tmp_path / "few.bin").write_bytes(
        read_simulated_sequence(road_directory / "out")[0][0][::40].tobytes()
    )
    for name, count in (("map", 500), ("queries", 50_000)):
        (tmp_path / name).mkdir()
        for i in range(count):
            (tmp_path / f"{name}/{i}.bin").symlink_to("../few.bin")
        poses = np.tile(np.eye(4), (count, 1, 1))
        angles = np.linspace(0, 6, count)
        poses[:, :2, 3] = 300 * np.c_[np.cos(angles), np.sin(angles)]
        np.savetxt(tmp_path / name / "poses.txt", poses[:, :3].reshape(-1, 12))
        np.save(tmp_path / f"{name}.npy", poses[:, :2, 3])
    page = tmp_path / "report.html"
    given = ["--descriptors", tmp_path / "map.npy", tmp_path / "queries.npy", "--report", page]
    polarloc("eval", tmp_path / "queries", "--map", tmp_path / "map", *given)
    assert page.stat().st_size < 30e6
    assert "m wide" in probe(page)["details"]


def test_loops_draws_the_path_without_any_poses(road_directory, tmp_path):
    report = tmp_path / "report.json"
    for _ in range(2):
        polarloc("loops", road_directory / "out", "--report", report)
    path = np.array([scan["at"] for scan in json.loads(report.read_text())["queries"]])
    poses = read_simulated_sequence(road_directory / "out")[1]
    assert path == pytest.approx((np.linalg.inv(poses[0]) @ poses)[:, :2, 3], abs=1.5)
    report.write_text("notes")
    assert "--force" in polarloc("loops", road_directory / "out", "--report", report, code=1).stderr


def test_features_turn_with_the_scan_and_the_descriptor_stays(road_directory, tmp_path):
    scan = road_directory / "out/scans/000010.bin"
    for name in ("stages.json", "stages.html"):
        polarloc("stages", scan, "--out", tmp_path / name)
    turns = json.loads((tmp_path / "stages.json").read_text())["turns"]
    assert min(turn["similarity"] for turn in turns) > 0.9
    for before, after in zip(turns[0]["stages"][:-1], turns[3]["stages"], strict=False):
        a, b = (np.reshape(s["values"], (-1, s["columns"])) for s in (before, after))
        assert abs(np.roll(a, a.shape[1] // 2, 1) - b).mean() < abs(a - b).mean() / 3
    assert browse(tmp_path / "stages.html").count("<canvas") == 4 * len(turns[0]["stages"])
