"""Conversions between matrices and ROS messages."""

from array import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, PoseWithCovariance, Quaternion, TransformStamped
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from polarloc._frames import Link
from polarloc._ros.transforms import Matrix


def create_header(frame: str, time_ns: int) -> Header:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return Header(frame_id=frame, stamp=Time(sec=seconds, nanosec=nanoseconds))


def create_point(T_parent_child: Matrix) -> Point:
    x, y, z = T_parent_child[:3, 3].tolist()
    return Point(x=x, y=y, z=z)


def create_quaternion(T_parent_child: Matrix) -> Quaternion:
    # This matrix is 4 q q^T. The row with the largest diagonal entry is the best conditioned.
    rotation = T_parent_child[:3, :3]
    outer = np.full((4, 4), 1 + rotation.trace())
    outer[:3, :3] = rotation + rotation.T + (1 - rotation.trace()) * np.eye(3)
    outer[3, :3] = outer[:3, 3] = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    row = outer[outer.diagonal().argmax()]
    x, y, z, w = (row / np.copysign(np.linalg.norm(row), row[3])).tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def convert_pose(pose: Pose) -> Matrix:
    """All NaN if `pose` is not finite, or its quaternion is zero."""
    link = Link("", "", is_static=True)
    link.add_pose(Time(), pose.position, pose.orientation)
    return np.asarray(link.interpolate_poses([0])[0])


def create_pose_with_covariance(
    T_parent_sensor: Matrix, covariance: Matrix, T_sensor_child: Matrix
) -> PoseWithCovariance:
    """The child's pose. `covariance` is of e in T_true = T_parent_sensor Exp(e), whereas ROS's is
    of the child's position and of its rotation about the parent's fixed axes."""
    rotation = T_parent_sensor[:3, :3]
    x, y, z = T_sensor_child[:3, 3].tolist()
    jacobian = np.zeros((6, 6))
    jacobian[:3, :3] = jacobian[3:, 3:] = rotation
    # A rotation w of the sensor moves the child by w x t = -[t]x w.
    jacobian[:3, 3:] = rotation @ [[0, z, -y], [-z, 0, x], [y, -x, 0]]
    T_parent_child = T_parent_sensor @ T_sensor_child
    return PoseWithCovariance(
        pose=Pose(
            position=create_point(T_parent_child), orientation=create_quaternion(T_parent_child)
        ),
        covariance=(jacobian @ covariance @ jacobian.T).ravel(),
    )


def create_tf_message(header: Header, child: str, T_parent_child: Matrix) -> TFMessage:
    item = TransformStamped(header=header, child_frame_id=child)
    translation = item.transform.translation
    translation.x, translation.y, translation.z = T_parent_child[:3, 3].tolist()
    item.transform.rotation = create_quaternion(T_parent_child)
    return TFMessage(transforms=[item])


def create_cloud(header: Header, points: Matrix) -> PointCloud2:
    """`points` has rows of x, y and z."""
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
            for i, name in enumerate("xyz")
        ],
        point_step=12,
        row_step=12 * len(points),
        data=array("B", points.astype("<f4").tobytes()),
        is_dense=True,
    )
