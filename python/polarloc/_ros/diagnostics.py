"""The node's status on /diagnostics, and its warnings in the log."""

import time
from threading import Lock

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from polarloc._ros.messages import create_header

WARNING_SECONDS = 5.0
"""A warning stays in the status for this long after its last occurrence."""


class Diagnostics:
    """Every method is safe from many threads."""

    def __init__(self, node: Node, count_names: list[str]) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = Lock()
        self._counts = dict.fromkeys(count_names, 0)
        self._values: dict[str, object] = {}
        self._summary, self._is_ok = "waiting for scans", False
        self._warnings: dict[str, tuple[str, float]] = {}

    def increment_count(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def set_values(self, **values: object) -> None:
        with self._lock:
            self._values |= values

    def set_summary(self, summary: str, *, is_ok: bool) -> None:
        with self._lock:
            if summary != self._summary:
                self._node.get_logger().info(summary)
            self._summary, self._is_ok = summary, is_ok

    def add_warning(self, kind: str, text: str) -> None:
        """Replaces the active warning of this `kind`. Logs `text` only if there is none."""
        with self._lock:
            if kind not in self._list_active_warnings():
                self._node.get_logger().warning(text)
            self._warnings[kind] = (text, time.monotonic() + WARNING_SECONDS)

    def publish_status(self) -> None:
        with self._lock:
            warnings = self._list_active_warnings().values()
            values = self._counts | self._values
            status = DiagnosticStatus(
                level=DiagnosticStatus.OK
                if self._is_ok and not warnings
                else DiagnosticStatus.WARN,
                name=self._node.get_fully_qualified_name().removeprefix("/"),
                message="; ".join([self._summary, *warnings]),
                hardware_id="none",
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
        header = create_header("", self._node.get_clock().now().nanoseconds)
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))

    def _list_active_warnings(self) -> dict[str, str]:
        now = time.monotonic()
        return {kind: text for kind, (text, expiry) in self._warnings.items() if now < expiry}
