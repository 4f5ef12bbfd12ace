"""LiDAR and radar place recognition: a verified pose, or a refusal with its reason.

Every call is safe from many threads, and all but Track.follow release the GIL while they work.
"""

from polarloc._core import (
    Candidate,
    Description,
    Error,
    LoopDetector,
    LoopOptions,
    Map,
    Match,
    Model,
    Place,
    QueryOptions,
    RadarKind,
    RadarModel,
    RadarScan,
    Sequence,
    Stamp,
    Track,
    read_cloud,
    read_poses,
    read_radar,
    read_scan,
    read_sequence,
    suggest_up,
)
from polarloc._core import version as __version__

__all__ = [
    "Candidate",
    "Description",
    "Error",
    "LoopDetector",
    "LoopOptions",
    "Map",
    "Match",
    "Model",
    "Place",
    "QueryOptions",
    "RadarKind",
    "RadarModel",
    "RadarScan",
    "Sequence",
    "Stamp",
    "Track",
    "__version__",
    "read_cloud",
    "read_poses",
    "read_radar",
    "read_scan",
    "read_sequence",
    "suggest_up",
]
