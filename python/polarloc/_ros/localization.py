"""The mode that publishes the robot's pose in a map."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from polarloc import (
    Description,
    Error,
    Localizer,
    Map,
    Match,
    PoseEstimate,
    QueryOptions,
    export_cloud,
)
from polarloc._frames import normalize_frame_id
from polarloc._ros import messages
from polarloc._ros.parameters import LocalizationParameters
from polarloc._ros.scan_processor import ScanProcessor, create_latched_qos
from polarloc._ros.sensor_selector import SensorSelector
from polarloc._ros.sensors import Lidar, Radar, Scan
from polarloc._ros.transforms import Matrix

_MAX_FLOAT32_METRES = 10_000
"""RViz computes in float32, whose step is 1 mm at this distance and 0.5 m in UTM."""
_TF_DISCOVERY_SECONDS = 3
"""Until then a frame may only seem to have no parent. A second parent would corrupt tf buffers."""


def _read_map_points(site: Map, voxel_size: float, on_progress: Callable[[object], None]) -> Matrix:
    """Rows of x, y and z. `read_scan` would round a distant map's float64 values to float32."""
    with TemporaryDirectory() as directory:
        file = Path(directory, "map.pcd")
        point_count = export_cloud(site, file, voxel_size, on_progress)
        header, _, data = file.read_bytes().partition(b"DATA binary\n")
    record = np.dtype([("xyz", "<f8" if b"SIZE 8" in header else "<f4", 3), ("intensity", "<f4")])
    return np.frombuffer(data, record, point_count)["xyz"]


class Localization(ScanProcessor):
    def __init__(self, node: Node, site: Map) -> None:
        parameters = self._parameters = LocalizationParameters.declare_on(node)
        options = QueryOptions(
            threshold=parameters.threshold,
            candidates=parameters.candidates,
            near=parameters.near,
            radius=parameters.radius,
        )
        self._map, self._localizer = site, Localizer(site, options)
        super().__init__(node, parameters)
        lidar = None
        if parameters.use_lidar:
            lidar = Lidar(self._sensor_context, parameters, site.model, indoor=site.indoor)
            self._add_sensor(lidar)
        if parameters.radar:
            self._add_sensor(Radar(self._sensor_context, parameters, lidar))
        self._selector = SensorSelector()
        self._initial_poses: deque[Matrix] = deque(maxlen=1)
        self._pose_publisher = node.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._state_publisher = node.create_publisher(String, "~/state", create_latched_qos())
        self._tf_publisher = node.create_publisher(TFMessage, "/tf", 100)
        self._cloud_publisher = node.create_publisher(
            PointCloud2, "~/map_cloud", create_latched_qos()
        )
        self._first_pose_time: float | None = None
        self._is_cloud_requested = False
        self._cloud_frame, self._T_map_cloud = parameters.map_frame, np.eye(4)
        self._publish_local_frame()
        node.create_subscription(
            PoseWithCovarianceStamped, "initialpose", self._set_initial_pose, 1
        )

    def _match_scan(self, scan: Scan, description: Description) -> Match:
        if self._initial_poses:
            T_base_sensor = scan.transforms.base.T_frame_sensor
            self._localizer.set_initial_pose(self._initial_poses.pop() @ T_base_sensor)
        stamp, is_radar = scan.frame.stamp, description.is_radar
        estimate = self._localizer.update(stamp, description)
        if self._selector.select_estimate(stamp.time_ns, estimate.state, is_radar=is_radar):
            self._publish_estimate(scan, estimate)
            self._diagnostics.set_values(pose_sensor=Radar.name if is_radar else Lidar.name)
        return estimate.match

    def _publish_estimate(self, scan: Scan, estimate: PoseEstimate) -> None:
        T_base_sensor = scan.transforms.base.T_frame_sensor
        if (T_map_sensor := estimate.T_world_sensor) is not None:
            pose = messages.create_pose_with_covariance(
                T_map_sensor, estimate.covariance, np.linalg.inv(T_base_sensor)
            )
            header = messages.create_header(self._parameters.map_frame, scan.frame.stamp.time_ns)
            self._pose_publisher.publish(PoseWithCovarianceStamped(header=header, pose=pose))
            if self._parameters.publish_tf:
                self._publish_transform(scan, T_map_sensor)
        self._state_publisher.publish(String(data=estimate.state))
        self._diagnostics.set_summary(estimate.state, is_ok=estimate.state == "tracking")

    def _publish_transform(self, scan: Scan, T_map_sensor: Matrix) -> None:
        root, odometry = scan.transforms.root, scan.transforms.odometry
        self._first_pose_time = self._first_pose_time or time.monotonic()
        is_discovering = time.monotonic() < self._first_pose_time + _TF_DISCOVERY_SECONDS
        if not root.is_known or (is_discovering and not odometry):
            return
        # A correction of the odometry stays valid while the robot moves. A pose does not.
        tolerance_ns = round(self._parameters.transform_tolerance * 1e9) if odometry else 0
        time_ns = scan.frame.stamp.time_ns + tolerance_ns
        header = messages.create_header(self._parameters.map_frame, time_ns)
        T_map_root = T_map_sensor @ np.linalg.inv(root.T_frame_sensor)
        self._tf_publisher.publish(messages.create_tf_message(header, root.frame, T_map_root))

    def _handle_clock_jump(self) -> None:
        """The localizer restarts its own motion estimate."""

    def _set_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        frame = normalize_frame_id(message.header.frame_id)
        T_frame_base = messages.convert_pose(message.pose.pose)
        if frame not in (self._parameters.map_frame, self._cloud_frame):
            problem = f"header.frame_id must be {self._parameters.map_frame!r}, got {frame!r}"
        elif not np.isfinite(T_frame_base).all():
            problem = "pose must be finite, with a non-zero quaternion"
        else:
            is_local = frame == self._cloud_frame
            self._initial_poses.append(
                self._T_map_cloud @ T_frame_base if is_local else T_frame_base
            )
            self._node.get_logger().info("received an initial pose")
            return
        self._diagnostics.add_warning("initialpose", f"invalid initial pose: {problem}")

    def _publish_local_frame(self) -> None:
        """Gives a map that is far from its origin a frame near it, for the cloud and for RViz."""
        poses = [pose for place in self._map.places() if (pose := place.T_world_sensor) is not None]
        centre = np.mean(poses, axis=0)[:3, 3]
        if np.linalg.norm(centre) > _MAX_FLOAT32_METRES:
            self._cloud_frame += "_local"
            self._T_map_cloud[:3, 3] = centre.round()
            header = messages.create_header(self._parameters.map_frame, 0)
            self._node.create_publisher(TFMessage, "/tf_static", create_latched_qos()).publish(
                messages.create_tf_message(header, self._cloud_frame, self._T_map_cloud)
            )

    def _poll_status(self) -> None:
        super()._poll_status()
        # The cloud reads the entire map, which a robot without a viewer never needs.
        if not self._is_cloud_requested and self._cloud_publisher.get_subscription_count():
            self._is_cloud_requested = True
            self._start_task(self._publish_map_cloud)

    def _publish_map_cloud(self) -> None:
        def cancel_if_stopping(_progress: object) -> None:
            if self._is_stopping:
                raise Error("the node is stopping")

        try:
            points = _read_map_points(
                self._map, self._parameters.map_voxel_size, cancel_if_stopping
            )
        except (Error, OSError) as error:
            self._diagnostics.add_warning("map_cloud", f"map_cloud is not published: {error}")
            return
        header = messages.create_header(self._cloud_frame, 0)
        self._cloud_publisher.publish(
            messages.create_cloud(header, points - self._T_map_cloud[:3, 3])
        )
