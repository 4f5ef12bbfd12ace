"""Converts Livox messages and arrays to objects with the attributes of a PointCloud2."""

import struct
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarloc._core import Error

POINT_CLOUD2 = "sensor_msgs/msg/PointCloud2"
LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in ("livox_ros_driver", "livox_ros_driver2", "livox_interfaces")
)

_UINT8, _UINT32, _FLOAT32 = 2, 6, 7
"""Values of PointField.datatype."""
_LIVOX_FIELDS = (
    ("offset_time", 0, _UINT32),
    ("x", 4, _FLOAT32),
    ("y", 8, _FLOAT32),
    ("z", 12, _FLOAT32),
    ("intensity", 16, _UINT8),
)
_ARRAY_FIELDS = tuple((name, 4 * i, _FLOAT32) for i, name in enumerate([*"xyz", "intensity"]))


def _create_cloud(
    header: Any, fields: tuple[tuple[str, int, int], ...], count: int, step: int, data: bytes
) -> SimpleNamespace:
    return SimpleNamespace(
        header=header,
        height=1,
        width=count,
        fields=[
            SimpleNamespace(name=name, offset=offset, datatype=datatype, count=1)
            for name, offset, datatype in fields
        ],
        is_bigendian=False,
        point_step=step,
        row_step=step * count,
        data=np.frombuffer(data.ljust(step * count, b"\0"), np.uint8),
        is_dense=False,
    )


def convert_array_to_cloud(stamp: Any, frame: str, points: NDArray[np.float32]) -> SimpleNamespace:
    """`points` has rows of x, y, z and intensity."""
    header = SimpleNamespace(stamp=stamp, frame_id=frame)
    return _create_cloud(header, _ARRAY_FIELDS, len(points), 16, points.tobytes())


def decode_livox_message(data: bytes, *, is_cdr: bool) -> SimpleNamespace:
    """Decodes a serialised CustomMsg directly. rosbags would create an object for each point."""
    data = bytes(data)
    if is_cdr and data[1] != 1:
        raise Error("has a big-endian CustomMsg; polarloc reads little-endian clouds")
    # The first four bytes are ROS 1's sequence number, or CDR's encapsulation header.
    seconds, nanoseconds, frame_length = struct.unpack_from("<III", data, 4)
    offset = 16 + frame_length
    header = SimpleNamespace(
        stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds),
        frame_id=data[16:offset].rstrip(b"\0").decode(errors="replace"),
    )
    if is_cdr:
        offset += -(offset - 4) % 8
    # timebase, point_num, lidar_id and rsvd precede the length of the array.
    (count,) = struct.unpack_from("<16xI", data, offset)
    points = data[offset + 20 :]
    # A point has 19 bytes, or 18 in drivers from before its tag. CDR pads all but the last to 20.
    step = 20 if is_cdr else len(points) // max(count, 1)
    is_complete = -2 <= len(points) - step * count < 4 if is_cdr else len(points) == step * count
    if count and not (is_complete and 18 <= step <= 20):
        raise Error(f"has a CustomMsg with {len(points)} bytes for {count} points")
    return _create_cloud(header, _LIVOX_FIELDS, count, step, points)
