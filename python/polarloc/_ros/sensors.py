"""A LiDAR and a radar: from their messages to preprocessed scans and descriptions.

Callbacks run on the executor's thread. Every other method runs on the worker thread.
"""

import time
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from threading import Condition
from typing import Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, PointCloud2

from polarloc import (
    Description,
    Error,
    Frame,
    Model,
    Preprocessor,
    RadarCalibration,
    RadarKind,
    RadarModel,
    Stamp,
    decode_point_cloud2,
    suggest_up,
)
from polarloc._frames import Poses, convert_stamp, normalize_frame_id
from polarloc._radar_messages import MAX_JOIN_OFFSET_NS, RadarDecoder, find_message_to_join
from polarloc._ros.diagnostics import Diagnostics
from polarloc._ros.parameters import RADAR_KINDS, LocalizationParameters, Parameters
from polarloc._ros.transforms import DEFAULT_BASE_FRAME, ScanTransforms, TransformBuffer

_MIN_UPRIGHT_COSINE = 0.99
"""`suggest_up` applies to a LiDAR that is assumed to be upright."""
_MIN_RADAR_UP_COSINE = 0.9
"""A radar scan is taken to have z up. This allows a tilt of 25 degrees."""
_JOIN_HISTORY_LENGTH = 32
"""Messages for each further radar. They must span the time that a scan is queued."""


@dataclass(frozen=True)
class Scan:
    frame: Frame
    transforms: ScanTransforms


@dataclass(frozen=True)
class SensorContext:
    node: Node
    transforms: TransformBuffer
    diagnostics: Diagnostics


class Sensor(ABC):
    name: str
    topic: str
    message_type: Any = PointCloud2

    def __init__(self, context: SensorContext, preprocessor: Preprocessor) -> None:
        self._transforms, self._diagnostics = context.transforms, context.diagnostics
        self._preprocessor = preprocessor
        self._previous_time_ns = self._accepted_time_ns = -(2**63)

    @abstractmethod
    def describe_scan(self, scan: Scan) -> Description: ...

    @abstractmethod
    def _decode_frame(self, message: Any, stamp: Stamp, transforms: ScanTransforms) -> Frame: ...

    def _get_default_base_frame(self, sensor_frame: str) -> str:
        """For a robot whose tf has no base_link."""
        return sensor_frame

    def preprocess_message(self, message: Any, deadline: float) -> tuple[Scan, bool]:
        """The scan, and whether the clock jumped back. It waits for tf until `deadline`."""
        sensor = normalize_frame_id(message.header.frame_id)
        time_ns = convert_stamp(message.header.stamp)
        transforms = self._transforms.wait_for_transforms(
            sensor, time_ns, deadline - time.monotonic(), self._get_default_base_frame(sensor)
        )
        if not transforms.base.is_known:
            raise Error(f"tf has no pose of {sensor!r} in {transforms.base.frame!r} at its stamp")
        odometry = transforms.odometry
        if odometry and not odometry.is_known:
            self._diagnostics.add_warning(
                "odometry",
                f"no pose of {sensor!r} in {odometry.frame!r} within transform_timeout; check the "
                "odometry's stamps, and that tf connects its child frame to the sensor",
            )
        stamp = Stamp(time_ns, odometry.T_frame_sensor if odometry and odometry.is_known else None)
        frame = self._decode_frame(message, stamp, transforms)
        is_clock_jump = self._check_stamp_order(time_ns)
        return Scan(self._preprocessor.process(frame), transforms), is_clock_jump

    def _check_stamp_order(self, time_ns: int) -> bool:
        """One earlier stamp is a reordered scan. Two in ascending order are a clock jump."""
        previous_time_ns, self._previous_time_ns = self._previous_time_ns, time_ns
        is_clock_jump = previous_time_ns < time_ns < self._accepted_time_ns
        if is_clock_jump:
            seconds = (self._accepted_time_ns - time_ns) / 1e9
            self._diagnostics.add_warning("clock", f"the scans' clock jumped back {seconds:.3f} s")
            self._diagnostics.increment_count("clock_jumps")
        elif time_ns <= self._accepted_time_ns:
            raise Error(f"header.stamp must be after {self._accepted_time_ns} ns, got {time_ns}")
        self._accepted_time_ns = time_ns
        return is_clock_jump


class Lidar(Sensor):
    name = "lidar"
    topic = "points"

    def __init__(
        self, context: SensorContext, parameters: Parameters, model: Model, *, indoor: bool
    ) -> None:
        super().__init__(context, Preprocessor(indoor=indoor, deskew=parameters.deskew))
        self.frame_id = ""  # Of the last valid message.
        self._model, self._indoor, self._up = model, indoor, parameters.up
        self._is_up_checked = parameters.up is not None

    def describe_scan(self, scan: Scan) -> Description:
        # The rows of R_base_sensor are the base's axes in the sensor's frame.
        forward, _, base_up = scan.transforms.base.T_frame_sensor[:3, :3].tolist()
        up = self._up or base_up
        if not self._is_up_checked and up[2] > _MIN_UPRIGHT_COSINE:
            self._is_up_checked = True
            if suggestion := suggest_up(scan.frame.points):
                self._diagnostics.add_warning(
                    "up",
                    "the sensor seems not to be upright; publish its mount on tf, or set the "
                    f"parameter up to {[round(value, 2) for value in suggestion]}",
                )
        return self._model.describe(scan.frame.points, up=up, indoor=self._indoor, forward=forward)

    def _decode_frame(self, message: Any, stamp: Stamp, transforms: ScanTransforms) -> Frame:
        frame = decode_point_cloud2(message, stamp)
        self.frame_id = normalize_frame_id(message.header.frame_id)
        return frame


class Radar(Sensor):
    """Each message of the first topic is a scan. The other topics are joined to it."""

    name = "radar"

    def __init__(
        self, context: SensorContext, parameters: LocalizationParameters, lidar: Lidar | None
    ) -> None:
        super().__init__(context, Preprocessor())
        self._parameters, self._lidar = parameters, lidar
        kind, model_file = RADAR_KINDS[parameters.radar], parameters.radar_model
        self._model = RadarModel.load(model_file) if model_file else RadarModel.shipped()
        self._decoder = RadarDecoder(
            kind, parameters.metres_per_bin, parameters.clockwise, parameters.has_azimuth_rows
        )
        self.message_type = Image if kind == RadarKind.SCANNING else PointCloud2
        self.topic, *other_topics = parameters.radar_topics
        self._joined_topics = [_JoinedTopic(context.node, topic) for topic in other_topics]

    def describe_scan(self, scan: Scan) -> Description:
        assert scan.frame.radar is not None
        return self._model.describe(scan.frame.radar)

    def _get_lidar_frame(self) -> str:
        return self._parameters.lidar_frame or (self._lidar.frame_id if self._lidar else "")

    def _get_default_base_frame(self, sensor_frame: str) -> str:
        """Both sensors must give poses of the same base."""
        return (self._get_lidar_frame() or DEFAULT_BASE_FRAME) if self._lidar else sensor_frame

    def _decode_frame(self, message: Any, stamp: Stamp, transforms: ScanTransforms) -> Frame:
        radar_frame, time_ns = normalize_frame_id(message.header.frame_id), stamp.time_ns
        base, lidar_frame = transforms.base, self._get_lidar_frame()
        # A LiDAR that serves as the base may have any orientation.
        if base.frame != lidar_frame and base.T_frame_sensor[2, 2] < _MIN_RADAR_UP_COSINE:
            raise Error(f"the frame {radar_frame!r} must have z up, as {base.frame!r} has")
        T_lidar_radar = None
        if lidar_frame:
            T_lidar_radar = self._transforms.lookup_transform(
                lidar_frame, time_ns, radar_frame, time_ns
            )
        calibration = RadarCalibration(
            T_lidar_radar=T_lidar_radar,
            height_metres=self._parameters.radar_height,
            fov_degrees=self._parameters.radar_fov,
        )
        others = self._collect_other_messages(radar_frame, time_ns)
        return Frame(stamp, radar=self._decoder.decode_scan(message, others, calibration))

    def _collect_other_messages(self, radar_frame: str, time_ns: int) -> list[tuple[Any, Poses]]:
        others = []
        deadline = time.monotonic() + MAX_JOIN_OFFSET_NS / 1e9
        for topic in self._joined_topics:
            other = topic.wait_for_nearest_message(time_ns, deadline)
            if other is None:
                self._diagnostics.add_warning(
                    topic.name,
                    f"{topic.name} is left out: no message within {MAX_JOIN_OFFSET_NS / 1e9:g} s",
                )
                continue
            other_frame = normalize_frame_id(other.header.frame_id)
            T_radar_other = self._transforms.lookup_transform(
                radar_frame, time_ns, other_frame, convert_stamp(other.header.stamp)
            )
            others.append((other, T_radar_other))
        return others


class _JoinedTopic:
    """The recent messages of one further radar."""

    def __init__(self, node: Node, topic: str) -> None:
        self._history: deque[tuple[int, PointCloud2]] = deque(maxlen=_JOIN_HISTORY_LENGTH)
        self._changed = Condition()
        self.name: str = node.create_subscription(
            PointCloud2, topic, self._add_message, qos_profile_sensor_data
        ).topic_name

    def wait_for_nearest_message(self, time_ns: int, deadline: float) -> PointCloud2 | None:
        """Waits until `deadline` for a message that is not earlier than `time_ns`."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._history and self._history[-1][0] >= time_ns,
                deadline - time.monotonic(),
            )
            messages = dict(self._history)
        times_ns = sorted(messages)
        index = find_message_to_join(times_ns, time_ns)
        return None if index is None else messages[times_ns[index]]

    def _add_message(self, message: PointCloud2) -> None:
        with self._changed:
            self._history.append((convert_stamp(message.header.stamp), message))
            self._changed.notify()
