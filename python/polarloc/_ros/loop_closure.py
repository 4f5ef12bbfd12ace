"""The mode that publishes loop closures."""

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import Odometry
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from polarloc import Candidate, Description, LoopDetector, LoopOptions, Match, Model, QueryOptions
from polarloc._ros import messages
from polarloc._ros.parameters import LoopParameters
from polarloc._ros.scan_processor import ScanProcessor
from polarloc._ros.sensors import Lidar, Scan

_MIN_INFORMATION = 1e-6
"""Limits the standard deviation along an unconstrained axis to 1000."""


class LoopClosure(ScanProcessor):
    """A scan's id in the detector is its stamp in nanoseconds."""

    def __init__(self, node: Node) -> None:
        parameters = LoopParameters.declare_on(node)
        model = Model.load(parameters.model) if parameters.model else Model.shipped()
        super().__init__(node, parameters)
        self._add_sensor(Lidar(self._sensor_context, parameters, model, indoor=False))
        self._query_options = QueryOptions(
            threshold=parameters.threshold, candidates=parameters.candidates
        )
        self._loop_options = LoopOptions(
            gap_seconds=parameters.gap_seconds,
            gap_metres=parameters.gap_metres,
            drift=parameters.drift,
        )
        self._detector = LoopDetector(model, self._loop_options)
        self._positions: dict[int, Point] = {}  # By place id, in the odometry's frame.
        self._loop_count = 0
        self._loop_publisher = node.create_publisher(Odometry, "~/loop_closures", 100)
        self._marker_publisher = node.create_publisher(Marker, "~/loop_markers", 100)

    def _match_scan(self, scan: Scan, description: Description) -> Match:
        stamp = scan.frame.stamp
        place_count = len(self._detector)
        match = self._detector.update(stamp.time_ns, stamp, description, self._query_options)
        if len(self._detector) > place_count and stamp.T_odometry_sensor is not None:
            self._positions[stamp.time_ns] = messages.create_point(stamp.T_odometry_sensor)
        if match.accepted and match.best:
            self._loop_count += 1
            self._publish_loop(stamp.time_ns, match.best)
            self._publish_marker(scan, match.best)
        self._diagnostics.set_values(places=len(self._detector), loop_closures=self._loop_count)
        self._diagnostics.set_summary("detecting loops", is_ok=True)
        return match

    def _handle_clock_jump(self) -> None:
        """Starts a new sequence, since the stored stamps no longer identify scans."""
        self._detector = LoopDetector(self._detector.model, self._loop_options)
        self._positions.clear()
        self._marker_publisher.publish(Marker(action=Marker.DELETEALL))

    def _publish_loop(self, time_ns: int, best: Candidate) -> None:
        covariance = np.linalg.inv(best.information + _MIN_INFORMATION * np.eye(6))
        self._loop_publisher.publish(
            Odometry(
                header=messages.create_header(str(best.place.id), time_ns),
                child_frame_id=str(time_ns),
                pose=messages.create_pose_with_covariance(
                    best.T_match_query, covariance, np.eye(4)
                ),
            )
        )

    def _publish_marker(self, scan: Scan, best: Candidate) -> None:
        odometry = scan.transforms.odometry
        if odometry and odometry.is_known and best.place.id in self._positions:
            marker = Marker(
                header=messages.create_header(odometry.frame, scan.frame.stamp.time_ns),
                id=self._loop_count,
                type=Marker.LINE_LIST,
                color=ColorRGBA(g=0.8, a=1.0),
                points=[
                    self._positions[best.place.id],
                    messages.create_point(odometry.T_frame_sensor),
                ],
            )
            marker.scale.x = 0.1
            self._marker_publisher.publish(marker)
