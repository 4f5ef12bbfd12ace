"""Opens bags for the C++ ScanReader."""

import os
from typing import TYPE_CHECKING

from polarloc._core import Error

if TYPE_CHECKING:
    from polarloc.bags import Bag


def open_bag(parts: list[os.PathLike[str]], topic: str) -> "Bag":
    try:
        from polarloc.bags import Bag  # NumPy and rosbags would slow every other start.
    except ModuleNotFoundError as missing:
        raise Error(f"{parts[0]}: {missing}") from None
    return Bag(parts, topic or None)
