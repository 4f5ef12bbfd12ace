"""Writes ROS bags with rosbags, from arrays."""

from contextlib import contextmanager

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

EPOCH = 1_700_000_000_123_456_789
DATATYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
# As an Ouster's driver lays a point out.
OUSTER = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "ring"],
        "formats": ["f4", "f4", "f4", "f4", "u2"],
        "offsets": [0, 4, 8, 16, 26],
        "itemsize": 32,
    }
)


def records_of(scan, dtype=OUSTER):
    records = np.zeros(len(scan), dtype)
    for name, column in zip(["x", "y", "z", "intensity"], scan.T, strict=True):
        records[name] = column
    return records


class Messages:
    def __init__(self, ros1=False):
        self.ros1 = ros1
        self.store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
        definition = "geometry_msgs/TransformStamped[] transforms"
        self.store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def make(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def header(self, time, frame):
        stamp = self.make("builtin_interfaces/Time", *divmod(time, 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def parts(self, pose, position):
        rotation = self.make(
            "geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat()
        )
        return self.make(f"geometry_msgs/{position}", *pose[:3, 3]), rotation

    def cloud(self, time, frame, records, height=1, padding=0):
        fields = [
            self.make("sensor_msgs/PointField", name, at, DATATYPES.index(kind.str[1:]) + 1, 1)
            for name, (kind, at) in records.dtype.fields.items()
        ]
        rows = np.frombuffer(records.tobytes(), "u1").reshape(height, -1)
        rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=77)
        shape = height, len(records) // height
        steps = records.itemsize, rows.shape[1]
        values = *shape, fields, False, *steps, rows.ravel(), False
        return self.make("sensor_msgs/PointCloud2", self.header(time, frame), *values)

    def create_image(self, time, frame, pixels, encoding="mono8", padding=0):
        rows = np.pad(pixels, [(0, 0), (0, padding)], constant_values=77)
        values = *pixels.shape, encoding, 0, rows.shape[1], rows.ravel()
        return self.make("sensor_msgs/Image", self.header(time, frame), *values)

    def odometry(self, time, frame, child, pose):
        pose = self.make("geometry_msgs/Pose", *self.parts(pose, "Point"))
        pose = self.make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = self.make("geometry_msgs/Twist", *[self.make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        twist = self.make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        return self.make("nav_msgs/Odometry", self.header(time, frame), child, pose, twist)

    def create_pose_stamped(self, time, frame, pose):
        pose = self.make("geometry_msgs/Pose", *self.parts(pose, "Point"))
        return self.make("geometry_msgs/PoseStamped", self.header(time, frame), pose)

    def create_livox(self, package, time, frame, points, offset_times):
        definitions = {
            "CustomPoint": "uint32 offset_time,float32 x,float32 y,float32 z,uint8 reflectivity,"
            "uint8 tag,uint8 line",
            "CustomMsg": "std_msgs/Header header,uint64 timebase,uint32 point_num,uint8 lidar_id,"
            "uint8[3] rsvd,CustomPoint[] points",
        }
        for name, fields in definitions.items():
            definition = fields.replace(",", "\n")
            self.store.register(get_types_from_msg(definition, f"{package}/msg/{name}"))
        points = [
            self.make(f"{package}/CustomPoint", offset, *point, 16, 3)
            for offset, point in zip(offset_times, points, strict=True)
        ]
        values = time, len(points), 1, np.zeros(3, "u1"), points
        return self.make(f"{package}/CustomMsg", self.header(time, frame), *values)

    def tf(self, time, parent, child, pose):
        transform = self.make("geometry_msgs/Transform", *self.parts(pose, "Vector3"))
        item = self.make(
            "geometry_msgs/TransformStamped", self.header(time, parent), child, transform
        )
        return self.make("tf2_msgs/TFMessage", [item])


@contextmanager
def new_bag(path):
    """Yields the messages and write(topic, time, message). A ROS 2 `path` is a directory."""
    messages = Messages(ros1=path.suffix == ".bag")
    serialize = messages.store.serialize_ros1 if messages.ros1 else messages.store.serialize_cdr
    plugin = rosbag2.StoragePlugin["MCAP" if path.suffix == ".mcap" else "SQLITE3"]
    connections = {}

    def write(topic, time, message):
        kind = message.__msgtype__
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, kind, typestore=messages.store)
        writer.write(connections[topic], time, serialize(message, kind))

    ros2 = {"version": 9, "storage_plugin": plugin}
    with rosbag1.Writer(path) if messages.ros1 else rosbag2.Writer(path, **ros2) as writer:
        yield messages, write


def rigid(rotation_vector, translation):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
    pose[:3, 3] = translation
    return pose


T_BASE_LIDAR = rigid([0, 0.1, 2], [1.5, -0.2, 1])
T_MAP_ODOM = rigid([0, 0, -1], [100, 50, 0])


def write_sequence_bag(path, scans, poses):
    """A scan a second on /points, recorded 30 ms late. /odom and tf's odom frame are the poses'."""
    with new_bag(path) as (messages, write):
        write("/tf_static", EPOCH, messages.tf(0, "/base", "lidar", T_BASE_LIDAR))
        for i, (scan, pose) in enumerate(zip(scans, poses, strict=True)):
            time, base = EPOCH + i * 10**9, pose @ np.linalg.inv(T_BASE_LIDAR)
            write("/odom", time, messages.odometry(time, "odom", "base", base))
            write("/tf", time, messages.tf(time, "odom", "base", base))
            write("/tf", time, messages.tf(time, "map", "odom", T_MAP_ODOM))
            write("/points", time + 30_000_000, messages.cloud(time, "lidar", records_of(scan)))
