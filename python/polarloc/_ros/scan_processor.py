"""What both modes share: the subscriptions, the scan queues and the worker thread.

The executor's thread only stores messages. A worker thread preprocesses the queued scans, and
describes and matches each sensor's newest. So latency is bounded, and tf is never starved.
"""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from tf2_msgs.msg import TFMessage

from polarloc import Description, Error, Match
from polarloc._ros.diagnostics import WARNING_SECONDS, Diagnostics
from polarloc._ros.parameters import Parameters
from polarloc._ros.sensors import Scan, Sensor, SensorContext
from polarloc._ros.transforms import TransformBuffer

_QUEUE_LENGTH = 4
"""Dropped scans that are still queued contribute to deskewing and submaps."""
_TRANSFORM_DEPTH = 100
"""The QoS depth of tf2's listener."""
_POLL_SECONDS = 0.2
_COUNT_NAMES = [
    "received_scans",
    "processed_scans",
    "dropped_scans",
    "invalid_scans",
    "clock_jumps",
]


def create_latched_qos(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass
class _ScanQueue:
    sensor: Sensor
    topic: str
    """After remapping."""
    messages: deque[Any] = field(default_factory=lambda: deque(maxlen=_QUEUE_LENGTH))
    last_arrival: float = field(default_factory=time.monotonic)


class ScanProcessor(ABC):
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._node, self._transform_timeout = node, parameters.transform_timeout
        self._diagnostics = Diagnostics(node, _COUNT_NAMES)
        transforms = TransformBuffer(
            map_frame=parameters.map_frame,
            odom_frame=parameters.odom_frame,
            base_frame=parameters.base_frame,
        )
        self._sensor_context = SensorContext(node, transforms, self._diagnostics)
        self._queues: list[_ScanQueue] = []
        self._queue_changed = Condition()
        self._is_stopping = False
        self._thread_pool = ThreadPoolExecutor()
        self._tasks: list[Future[None]] = []
        self._subscribe_to_transforms(transforms)
        # Simulated time may be paused.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(
            parameters.diagnostic_period, self._diagnostics.publish_status, clock=clock
        )
        node.create_timer(_POLL_SECONDS, self._poll_status, clock=clock)

    @contextmanager
    def run_worker(self) -> Iterator[None]:
        with self._thread_pool:
            self._start_task(self._process_queues)
            try:
                yield
            finally:
                with self._queue_changed:
                    self._is_stopping = True
                    self._queue_changed.notify()

    @abstractmethod
    def _match_scan(self, scan: Scan, description: Description) -> Match:
        """Publishes the scan's results. It runs on the worker thread."""

    @abstractmethod
    def _handle_clock_jump(self) -> None:
        """Runs on the worker thread, before the first scan after a backward jump."""

    def _start_task(self, task: Callable[[], None]) -> None:
        """Runs `task` on a thread of its own. An exception in it ends the node."""
        self._tasks.append(self._thread_pool.submit(task))

    def _subscribe_to_transforms(self, transforms: TransformBuffer) -> None:
        subscribe = self._node.create_subscription
        subscribe(TFMessage, "/tf", lambda tf: transforms.add_transforms(tf), _TRANSFORM_DEPTH)
        subscribe(
            TFMessage,
            "/tf_static",
            lambda tf: transforms.add_transforms(tf, is_static=True),
            create_latched_qos(_TRANSFORM_DEPTH),
        )
        # A best-effort subscription matches publishers of either reliability.
        qos = QoSProfile(depth=_TRANSFORM_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        subscribe(Odometry, "odom", transforms.add_odometry, qos)

    def _add_sensor(self, sensor: Sensor) -> None:
        queue = _ScanQueue(sensor, self._node.resolve_topic_name(sensor.topic))
        self._queues.append(queue)
        self._node.create_subscription(
            sensor.message_type,
            sensor.topic,
            lambda message: self._enqueue_message(queue, message),
            qos_profile_sensor_data,
        )

    def _poll_status(self) -> None:
        for task in self._tasks:
            if task.done():
                task.result()
        for queue in self._queues:
            if time.monotonic() - queue.last_arrival > WARNING_SECONDS:
                type_name = queue.sensor.message_type.__name__
                self._diagnostics.add_warning(
                    f"{queue.sensor.name} timeout",
                    f"no {type_name} on {queue.topic} for {WARNING_SECONDS:g} s",
                )

    def _enqueue_message(self, queue: _ScanQueue, message: Any) -> None:
        queue.last_arrival = time.monotonic()
        self._diagnostics.increment_count("received_scans")
        with self._queue_changed:
            if len(queue.messages) == _QUEUE_LENGTH:
                self._diagnostics.increment_count("dropped_scans")
            queue.messages.append(message)
            self._queue_changed.notify()

    def _take_messages(self) -> list[tuple[_ScanQueue, list[Any]]]:
        """Blocks until there is one. Returns none once the node is stopping."""
        with self._queue_changed:
            self._queue_changed.wait_for(
                lambda: self._is_stopping or any(queue.messages for queue in self._queues)
            )
            batches = [(queue, list(queue.messages)) for queue in self._queues]
            for queue in self._queues:
                queue.messages.clear()
            return [] if self._is_stopping else batches

    def _process_queues(self) -> None:
        while batches := self._take_messages():
            start_time = time.monotonic()
            newest_scans = [
                (queue, scan)
                for queue, messages in batches
                if (scan := self._preprocess(queue, messages, start_time + self._transform_timeout))
            ]
            for queue, scan in sorted(newest_scans, key=lambda pair: pair[1].frame.stamp.time_ns):
                with self._count_errors(queue):
                    self._process_scan(queue.sensor, scan, start_time)

    @contextmanager
    def _count_errors(self, queue: _ScanQueue) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self._diagnostics.add_warning(
                f"{queue.sensor.name} scan", f"invalid scan on {queue.topic}: {error}"
            )
            self._diagnostics.increment_count("invalid_scans")

    def _preprocess(self, queue: _ScanQueue, messages: list[Any], deadline: float) -> Scan | None:
        """Returns the last valid scan, and drops the others."""
        newest_scan = None
        for message in messages:
            with self._count_errors(queue):
                scan, is_clock_jump = queue.sensor.preprocess_message(message, deadline)
                if is_clock_jump:
                    self._handle_clock_jump()
                if newest_scan:
                    self._diagnostics.increment_count("dropped_scans")
                newest_scan = scan
        return newest_scan

    def _process_scan(self, sensor: Sensor, scan: Scan, start_time: float) -> None:
        match = self._match_scan(scan, sensor.describe_scan(scan))
        odometry = scan.transforms.odometry
        self._diagnostics.set_values(
            **{f"{sensor.name}_reason": match.reason, f"{sensor.name}_score": f"{match.score:.3f}"},
            base_frame=scan.transforms.base.frame,
            odom_frame=odometry.frame if odometry else "",
            processing_ms=f"{1000 * (time.monotonic() - start_time):.1f}",
        )
        self._diagnostics.increment_count("processed_scans")
