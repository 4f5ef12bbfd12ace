"""Radar scans from ROS messages, for bags and for the node."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarloc._core import (
    Error,
    RadarCalibration,
    RadarKind,
    RadarScan,
    decode_radar_image,
    decode_radar_point_cloud2,
    join_radar_scans,
)
from polarloc._frames import Poses

IMAGE = "sensor_msgs/msg/Image"
MAX_JOIN_OFFSET_NS = 60_000_000
"""A radar of 10 Hz always has a message this near. A larger offset would blur the joined scan."""


@dataclass(frozen=True)
class RadarDecoder:
    """The attributes after `kind` are those of `decode_radar_image`."""

    kind: RadarKind
    metres_per_bin: float | None = None
    clockwise: bool | None = None
    has_azimuth_rows: bool | None = None

    def decode_scan(
        self,
        message: Any,
        others: Sequence[tuple[Any, Poses]],
        calibration: RadarCalibration | None = None,
    ) -> RadarScan:
        """`message` is an Image for a scanning radar, and otherwise a PointCloud2. `others` are the
        messages to join to it, each with its pose in the frame of `message`."""
        calibration = calibration or RadarCalibration()
        scans, T_joined_radar = [self._decode_message(message, calibration)], [np.eye(4)]
        for other, pose in others:
            try:
                scans.append(self._decode_message(other, calibration))
            except Error as error:
                raise Error(f"the joined cloud of {other.header.frame_id!r}: {error}") from None
            T_joined_radar.append(pose)
        # Joining would discard a lone radar's Doppler values.
        return join_radar_scans(scans, T_joined_radar) if others else scans[0]

    def _decode_message(self, message: Any, calibration: RadarCalibration) -> RadarScan:
        if self.kind != RadarKind.SCANNING:
            return decode_radar_point_cloud2(message, self.kind, calibration=calibration)
        return decode_radar_image(
            _get_pixels(message),
            metres_per_bin=self.metres_per_bin,
            clockwise=self.clockwise,
            has_azimuth_rows=self.has_azimuth_rows,
            calibration=calibration,
        )


def _get_pixels(image: Any) -> NDArray[np.uint8]:
    if image.encoding not in ("mono8", "8UC1"):
        raise Error(f"Image.encoding must be mono8 or 8UC1, got {image.encoding!r}")
    data = np.frombuffer(image.data, np.uint8)
    if image.step < image.width or len(data) != image.height * image.step:
        raise Error(
            f"Image.data must have height * step bytes, with step at least width, got {len(data)} "
            f"bytes for height {image.height}, step {image.step} and width {image.width}"
        )
    return data.reshape(image.height, image.step)[:, : image.width]


def find_message_to_join(sorted_times_ns: Sequence[int], time_ns: int) -> int | None:
    """The index of the time nearest to `time_ns`, if it is within MAX_JOIN_OFFSET_NS."""
    indices = range(
        bisect_left(sorted_times_ns, time_ns - MAX_JOIN_OFFSET_NS),
        bisect_right(sorted_times_ns, time_ns + MAX_JOIN_OFFSET_NS),
    )
    return min(indices, key=lambda index: abs(sorted_times_ns[index] - time_ns), default=None)
