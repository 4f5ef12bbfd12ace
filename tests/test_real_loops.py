"""A real sequence that is short enough for an emulator. It needs no Python package of polarloc."""

import json
import shutil

from conftest import SHARED, needs_real_data, polarloc, run_shared_tool

pytestmark = needs_real_data
FRAMES = slice(385, 500)  # A road of NCLT, there and back.


def test_loops_closes_the_way_back(tmp_path):
    source = SHARED / "data/nclt"
    sequence, reference = tmp_path / "sequence", tmp_path / "reference"
    sequence.mkdir()
    reference.mkdir()
    for name in ("times.txt", "poses.txt"):
        rows = (source / name).read_text().splitlines(keepends=True)
        (reference / name).write_text("".join(rows[FRAMES]))
    shutil.copy(reference / "times.txt", sequence)
    for index in range(FRAMES.start, FRAMES.stop):
        (sequence / f"{index}.pcd").symlink_to(source / f"scans/{index}.pcd")

    polarloc("loops", sequence, "--out", tmp_path / "loops.csv")
    scores = json.loads(run_shared_tool("score_loops.py", tmp_path / "loops.csv", reference))
    assert scores["revisits"] >= 30
    assert scores["recall"] >= 0.9
    assert scores["false_loops"] == 0
