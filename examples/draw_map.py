"""Draws a map before and after `polarloc optimize`: draw_map.py REPORT.json PICTURE.png"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PANEL_PIXELS = 640
MARGIN_PIXELS = 40
POINT_COLOURS = ["#5b9fcf", "#e8975a", "#4dbb9d", "#d99bbd"]
PATH_COLOURS = ["#00446b", "#9c3d00", "#005f45", "#8a3a66"]
TITLES = {"before": "Before: each sequence by its own motion", "after": "After polarloc optimize"}


def draw_panel(sessions: list[dict[str, Any]], stage: str) -> Image.Image:
    points, paths = (
        [np.reshape(session[stage][key], (-1, 2)) for session in sessions]
        for key in ("points", "path")
    )
    low, high = np.percentile(np.vstack(points), [0.1, 99.9], axis=0)
    pixels_per_metre = (PANEL_PIXELS - 2 * MARGIN_PIXELS) / (high - low).max()

    def project(positions: np.ndarray) -> list[float]:
        offsets = (positions - (low + high) / 2) * pixels_per_metre * [1, -1]
        return list((offsets + PANEL_PIXELS / 2).ravel())

    panel = Image.new("RGB", (PANEL_PIXELS, PANEL_PIXELS), "white")
    draw = ImageDraw.Draw(panel)
    for index, positions in enumerate(points):
        draw.point(project(positions), POINT_COLOURS[index % len(POINT_COLOURS)])
    for index, positions in enumerate(paths):
        draw.line(project(positions), PATH_COLOURS[index % len(PATH_COLOURS)], width=2)
    draw.text((12, 8), TITLES[stage], "black", ImageFont.load_default(18))
    return panel


if __name__ == "__main__":
    report = json.loads(Path(sys.argv[1]).read_text())
    picture = Image.new("RGB", (len(TITLES) * PANEL_PIXELS, PANEL_PIXELS))
    for column, name in enumerate(TITLES):
        picture.paste(draw_panel(report["sessions"], name), (column * PANEL_PIXELS, 0))
    picture.quantize(64).save(sys.argv[2], optimize=True)
