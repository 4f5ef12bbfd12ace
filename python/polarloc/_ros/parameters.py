"""The node's ROS parameters. They are read once, at the start."""

from __future__ import annotations

import math
from argparse import ArgumentError
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from polarloc import LoopOptions, QueryOptions, RadarKind
from polarloc._frames import normalize_frame_id

if TYPE_CHECKING:
    from typing import Self

RADAR_KINDS = {"scanning": RadarKind.SCANNING, "4d": RadarKind.FOUR_D, "chip": RadarKind.CHIP}
_IMAGE_PARAMETERS = ("metres_per_bin", "clockwise", "has_azimuth_rows")
_RADAR_PARAMETERS = ("radar_topics", "radar_height", "radar_fov", "radar_model", "lidar_frame")


def _define(default: Any, description: str, **constraints: Any) -> Any:
    """`constraints` are the `limits` of a number, or the `length` of a vector. A parameter with
    neither has the type of `default`, or is a boolean if that is None."""
    return field(default=default, metadata={"description": description, **constraints})


def _create_error(name: str, requirement: str, value: object) -> ArgumentError:
    return ArgumentError(None, f"parameter {name} must {requirement}, got {value!r}")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _convert_topics(name: str, value: Any) -> tuple[str, ...]:
    """Accepts a list, or one string with commas as for --topic."""
    items = value.split(",") if isinstance(value, str) else value
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
        topics = tuple(item.strip() for item in items)
        with suppress(InvalidTopicNameException):
            if topics and len(set(topics)) == len(topics) and all(map(validate_topic_name, topics)):
                return topics
    raise _create_error(name, "be a list of different, valid topic names", value)


def _convert_value(name: str, value: Any, default: Any, constraints: Any) -> Any:
    """Accepts an integer for a double, which ROS's static typing would reject."""
    if value is None and default is None:
        return None
    if name.endswith("_topics"):
        return _convert_topics(name, value)
    if length := constraints.get("length"):
        vector = tuple(value) if hasattr(value, "__iter__") else ()
        if len(vector) == length and all(map(_is_number, vector)):
            return vector
        expected = f"a list of {length} numbers"
    elif limits := constraints.get("limits"):
        number_type = int if type(default) is int else float
        if _is_number(value) and limits[0] <= value <= limits[1] and value == number_type(value):
            return number_type(value)
        expected = f"{'an integer' if number_type is int else 'a number'} in {list(limits)}"
    elif type(value) is (bool if default is None else type(default)):
        return normalize_frame_id(str(value)) if name.endswith("_frame") else value
    else:
        expected = "a string" if type(default) is str else "true or false"
    raise _create_error(name, f"be {expected}", value)


@dataclass(frozen=True)
class Parameters:
    """Those of both modes."""

    map_frame: str = _define("map", "The frame of the map")
    odom_frame: str = _define("odom", "The frame of the odometry on tf")
    base_frame: str = _define("", "The robot's frame; by default base_link, or else the sensor's")
    transform_timeout: float = _define(0.2, "Seconds that a scan waits for tf", limits=(0, 60))
    up: tuple[float, float, float] | None = _define(
        None, "Against gravity in the sensor's frame; by default z of base_frame", length=3
    )
    deskew: bool = _define(True, "Deskew points that have times, by the odometry")
    threshold: float = _define(
        QueryOptions().threshold, "The minimum score that is accepted", limits=(0.001, 1)
    )
    candidates: int = _define(
        QueryOptions().candidates, "Places to align for each search", limits=(1, 1000)
    )
    diagnostic_period: float = _define(1.0, "Seconds between diagnostics", limits=(0.01, 3600))

    def __post_init__(self) -> None:
        if self.map_frame in ("", self.odom_frame, self.base_frame):
            requirement = "be non-empty and differ from odom_frame and base_frame"
            raise _create_error("map_frame", requirement, self.map_frame)
        if self.up and not any(self.up):
            raise _create_error("up", "not be zero", list(self.up))

    @classmethod
    def declare_on(cls, node: Node) -> Self:
        values = {}
        for item in fields(cls):
            descriptor = ParameterDescriptor(
                description=item.metadata["description"], read_only=True, dynamic_typing=True
            )
            value = node.declare_parameter(item.name, item.default, descriptor).value
            values[item.name] = _convert_value(item.name, value, item.default, item.metadata)
        return cls(**values)


@dataclass(frozen=True)
class LocalizationParameters(Parameters):
    near: tuple[float, float] | None = _define(None, "A rough initial x and y", length=2)
    radius: float = _define(QueryOptions().radius, "Metres around near", limits=(0.001, math.inf))
    publish_tf: bool = _define(True, "Publish the transform from map_frame")
    transform_tolerance: float = _define(
        0.5, "Seconds after its scan for which map to odom is valid", limits=(0, 60)
    )
    map_voxel_size: float = _define(0.5, "Metres, for the map's cloud", limits=(0.05, 100))
    use_lidar: bool = _define(True, "Subscribe to points; clear it to use radar alone")
    radar: str = _define("", "The kind of radar: scanning, 4d or chip; by default none")
    radar_topics: tuple[str, ...] = _define(("radar",), "The others are joined to the first")
    radar_height: float | None = _define(None, "Metres above the ground", limits=(0, 20))
    radar_fov: float | None = _define(None, "Horizontal, in degrees", limits=(10, 360))
    radar_model: str = _define("", "An .onnx file; by default the built-in radar model")
    lidar_frame: str = _define("", "For the radar's extrinsic; by default the frame of points")
    metres_per_bin: float | None = _define(None, "Of a radar image", limits=(0.001, 2))
    clockwise: bool | None = _define(None, "A radar image's azimuths, seen from above")
    has_azimuth_rows: bool | None = _define(None, "Each row of a radar image is an azimuth")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radar not in ("", *RADAR_KINDS):
            raise _create_error("radar", f"be one of {', '.join(RADAR_KINDS)}", self.radar)
        if not self.radar:
            self._check_defaults(("use_lidar", *_RADAR_PARAMETERS), "radar is set")
        if self.radar != "scanning":
            self._check_defaults(_IMAGE_PARAMETERS, "radar is scanning")
        elif len(self.radar_topics) > 1:
            requirement = "have one topic for a scanning radar"
            raise _create_error("radar_topics", requirement, list(self.radar_topics))

    def _check_defaults(self, names: tuple[str, ...], condition: str) -> None:
        for name in names:
            if (value := getattr(self, name)) != getattr(type(self), name):
                raise _create_error(name, f"keep its default unless {condition}", value)


@dataclass(frozen=True)
class LoopParameters(Parameters):
    gap_seconds: float = _define(
        LoopOptions().gap_seconds, "The minimum age of a loop's first scan", limits=(0, math.inf)
    )
    gap_metres: float = _define(
        LoopOptions().gap_metres, "The minimum path length around a loop", limits=(0, math.inf)
    )
    drift: float = _define(
        LoopOptions().drift, "The maximum odometry error over path length", limits=(0, math.inf)
    )
    model: str = _define("", "An .onnx file; by default the built-in model")
