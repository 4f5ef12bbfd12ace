"""The robot's side of the tests: an rclpy node that exchanges messages with `polarloc ros`."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from evo.core.transformations import euler_matrix, quaternion_from_matrix, quaternion_matrix
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

TIMEOUT_SECONDS = 120
PERIOD_NS = 250_000_000
LONG_TIMEOUT = ["--ros-args", "-p", "transform_timeout:=60"]
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
COMMAND = [sys.executable, "-m", "polarloc", "ros"]


def reserve_domain(lock):
    """A domain that no other process uses. `lock` holds its multicast port, on loopback."""
    for domain in range(60, 100):
        with contextlib.suppress(OSError):
            lock.bind(("127.0.0.1", 7400 + 250 * domain))
            return domain
    raise RuntimeError("every ROS domain from 60 to 99 is in use")


@contextlib.contextmanager
def init_on_loopback(log_directory):
    """Initialises rclpy. This process and its children use loopback only, without multicast."""
    for name in list(os.environ):
        if name.startswith(("ROS_", "ROS2_", "RMW_", "FASTDDS_", "FASTRTPS_")):
            del os.environ[name]
    with socket.socket(type=socket.SOCK_DGRAM) as lock:
        os.environ |= {
            "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
            "FASTDDS_DEFAULT_PROFILES_FILE": str(Path(__file__).with_name("loopback.xml")),
            # Any other range changes the profile's discovery settings.
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
            "ROS_DOMAIN_ID": str(reserve_domain(lock)),
            "ROS_LOG_DIR": str(log_directory),
        }
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        try:
            yield
        finally:
            rclpy.shutdown()


def get_scan_time(index):
    return 1_700_000_000 * 10**9 + index * PERIOD_NS


def create_transform(translation, roll=0, pitch=0, yaw=0):
    matrix = euler_matrix(*np.radians([roll, pitch, yaw]))
    matrix[:3, 3] = translation
    return matrix


def create_header(frame, time_ns):
    return Header(frame_id=frame, stamp=Time(sec=time_ns // 10**9, nanosec=time_ns % 10**9))


def get_time_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def create_pose(matrix):
    position = dict(zip("xyz", matrix[:3, 3].tolist(), strict=True))
    orientation = dict(zip("wxyz", quaternion_from_matrix(matrix).tolist(), strict=True))
    return Pose(position=Point(**position), orientation=Quaternion(**orientation))


def create_matrix(position, rotation):
    matrix = quaternion_matrix([rotation.w, rotation.x, rotation.y, rotation.z])
    matrix[:3, 3] = position.x, position.y, position.z
    return matrix


def get_pose(message):
    return create_matrix(message.pose.pose.position, message.pose.pose.orientation)


def create_tf(parent, child, time_ns, matrix):
    pose = create_pose(matrix)
    translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
    item = TransformStamped(
        header=create_header(parent, time_ns),
        child_frame_id=child,
        transform=Transform(translation=translation, rotation=pose.orientation),
    )
    return TFMessage(transforms=[item])


def create_odometry(parent, child, time_ns, matrix):
    message = Odometry(header=create_header(parent, time_ns), child_frame_id=child)
    message.pose.pose = create_pose(matrix)
    return message


def create_scan(points, time_ns, frame="lidar"):
    names = ["x", "y", "z", "intensity"]
    return PointCloud2(
        header=create_header(frame, time_ns),
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
            for i, name in enumerate(names)
        ],
        point_step=16,
        row_step=16 * len(points),
        data=array("B", points.astype("f4").tobytes()),
    )


def create_image(pixels, time_ns, frame):
    height, width = pixels.shape
    header, data = create_header(frame, time_ns), array("B", pixels.tobytes())
    return Image(header=header, height=height, width=width, encoding="mono8", step=width, data=data)


class Peer:
    """Starts `polarloc ros` in another process. Every wait is for a condition."""

    def __init__(self, log_file):
        self.node = rclpy.create_node("peer", enable_rosout=False, start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.log_file, self.process = log_file, None
        self.received = defaultdict(list)
        self.publishers = {}

    def start_node(
        self, *arguments, scan_topic="/points", scan_type=PointCloud2, diagnostic_period=0.05
    ):
        self.scan_topic = scan_topic
        self.subscribe(DiagnosticArray, "/diagnostics")
        command = [*COMMAND, *map(str, arguments), "--ros-args"]
        command += ["-p", f"diagnostic_period:={diagnostic_period}"]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self.connect_scan_topic(scan_topic, scan_type)

    def connect_scan_topic(self, topic, scan_type=PointCloud2):
        self.advertise(scan_type, topic, qos_profile_sensor_data)
        self.wait_until(self.is_connected)

        def is_reported(frame):
            expected = f"{topic}: header.frame_id must be the sensor's frame, got {frame!r}"
            return expected in self.get_status().message

        # The node's side of the discovery is complete once it rejects an empty scan. Scans arrive
        # in order, so after the second rejection no repetition of the first is in transit.
        self.wait_until(lambda: is_reported(""), retry=lambda: self.publish(topic, scan_type()))
        self.deliver_scan(scan_type(header=create_header("map", 0)), topic)
        self.wait_until(lambda: is_reported("map") and self.is_idle())

    def stop_node(self, signal_number=signal.SIGINT):
        self.process.send_signal(signal_number)
        assert self.process.wait(TIMEOUT_SECONDS) == 0, self.log_file.read_text()
        assert "Traceback" not in self.log_file.read_text()

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()
        self.executor.shutdown()
        self.node.destroy_node()

    def subscribe(self, message_type, topic, qos=100):
        self.node.create_subscription(message_type, topic, self.received[topic].append, qos)
        return self.received[topic]

    def advertise(self, message_type, topic, qos=100):
        self.publishers[topic] = self.node.create_publisher(message_type, topic, qos)

    def is_connected(self):
        """Whether each endpoint has a match, other than one of this node's own."""
        subscriptions = {item.topic_name: item for item in self.node.subscriptions}
        return (
            self.received["/diagnostics"]
            and all(
                publisher.get_subscription_count() > (topic in subscriptions)
                for topic, publisher in self.publishers.items()
            )
            and all(
                subscription.get_publisher_count() > (topic in self.publishers)
                for topic, subscription in subscriptions.items()
            )
        )

    def publish(self, topic, message):
        self.publishers[topic].publish(message)

    def spin_until(self, condition, timeout):
        deadline = time.monotonic() + timeout
        while not condition():
            assert self.process.poll() is None, self.log_file.read_text()
            if time.monotonic() > deadline:
                return False
            self.executor.spin_once(timeout_sec=0.02)
        return True

    def wait_until(self, condition, retry=None, retry_seconds=1):
        """Calls `retry` now and periodically, for messages that best-effort delivery may lose."""
        for _ in range(TIMEOUT_SECONDS // retry_seconds):
            if retry:
                retry()
            if self.spin_until(condition, retry_seconds):
                return
        raise TimeoutError(f"{self.received['/diagnostics'][-1:]}\n{self.log_file.read_text()}")

    def wait_for_message(self, messages, time_ns):
        self.wait_until(lambda: messages and get_time_ns(messages[-1]) == time_ns)
        return messages[-1]

    def wait_for_map_transform(self, time_ns):
        """The child and the matrix of the node's transform with this stamp."""

        def find_transform():
            items = [item for message in self.received["/tf"] for item in message.transforms]
            return [i for i in items if i.header.frame_id == "map" and get_time_ns(i) == time_ns]

        self.wait_until(find_transform)
        (item,) = find_transform()
        transform = item.transform
        return item.child_frame_id, create_matrix(transform.translation, transform.rotation)

    def get_status(self):
        return self.received["/diagnostics"][-1].status[0]

    def get_value(self, key):
        return next(item.value for item in self.get_status().values if item.key == key)

    def get_count(self, key):
        return int(self.get_value(key))

    def is_idle(self):
        counts = [self.get_count(f"{kind}_scans") for kind in ("processed", "dropped", "invalid")]
        return sum(counts) == self.get_count("received_scans")

    def deliver_scan(self, message, topic=None):
        """Returns when the node has received it. A duplicate would count as an invalid scan."""
        count = self.get_count("received_scans")
        self.wait_until(
            lambda: self.get_count("received_scans") > count,
            retry=lambda: self.publish(topic or self.scan_topic, message),
            retry_seconds=30,
        )

    def send_scan(self, message, send_odometry=None, topic=None):
        """Returns when the node has finished with it. The odometry arrives after the scan."""
        self.deliver_scan(message, topic)
        self.wait_until(self.is_idle, retry=send_odometry)
