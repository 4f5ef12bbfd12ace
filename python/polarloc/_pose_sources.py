"""The pose topics and tf tree of a bag."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from rosbags.highlevel import AnyReader

from polarloc._core import Error
from polarloc._frames import Link, Poses, TransformTree, convert_stamp, normalize_frame_id

_ODOMETRY = "nav_msgs/msg/Odometry"
_PATH = "nav_msgs/msg/Path"
_STAMPED_POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
_TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
EAGER_TYPES = (_ODOMETRY, *_TF)
"""The message types that are read when a bag is opened. Other poses are read on request."""

_WORLD_FRAME = re.compile(r"(^|[/_])(map|odom|world|earth|init)($|_)", re.IGNORECASE)
_LIDAR_FRAME = re.compile(r"lidar|laser|velodyne|livox|ouster|os_sensor|hesai", re.IGNORECASE)


def _get_pose(message: Any) -> Any:
    """The Pose in a message that has a Pose or a PoseWithCovariance."""
    return getattr(message.pose, "pose", message.pose)


def _iterate_stamped_poses(reader: AnyReader, topic: str) -> Iterator[Any]:
    connections = [connection for connection in reader.connections if connection.topic == topic]
    if not connections:
        return
    message_type = connections[0].msgtype
    messages = (data for _, _, data in reader.messages(connections))
    for data, next_data in pairwise(chain(messages, [b""])):
        # A longer Path follows one that it includes. Decoding all would take quadratic time.
        if message_type != _PATH or len(next_data) <= len(data):
            message: Any = reader.deserialize(data, message_type)
            yield from message.poses if message_type == _PATH else [message]


class PoseSources:
    def __init__(self, readers: list[AnyReader]) -> None:
        self._readers = readers
        self.tree = TransformTree()
        self._odometry: dict[str, Link] = {}
        self._pose_topics = sorted(
            {
                connection.topic
                for reader in readers
                for connection in reader.connections
                if connection.msgtype in (_PATH, *_STAMPED_POSES) and connection.msgcount
            }
        )

    def add_message(self, connection: Any, message: Any) -> None:
        """The type of `message` is one of EAGER_TYPES."""
        if connection.msgtype != _ODOMETRY:
            self.tree.add_message(message, is_static=connection.topic.endswith("tf_static"))
            return
        if connection.topic not in self._odometry:
            self._odometry[connection.topic] = Link(message.header.frame_id, message.child_frame_id)
        pose = _get_pose(message)
        self._odometry[connection.topic].add_pose(
            message.header.stamp, pose.position, pose.orientation
        )

    def read_poses(
        self, source: str | None, frame: str, times: list[int], *, of_body: bool
    ) -> Poses | None:
        """The poses of `frame`. The parameters are those of `Bag.poses`."""
        source = source or self._select_default_source(frame)
        if source is None:
            return None
        if source in self._odometry:
            return self._compose_odometry(self._odometry[source], frame, times, of_body)
        if source in self._pose_topics:
            return self._read_pose_topic(source).interpolate_poses(times)
        if not source.startswith("tf:"):
            raise Error(f"has no poses in {source}; {self._list_sources(frame)}")
        if of_body:
            raise Error("its tf gives the sensor's own poses, so no extrinsic applies")
        poses = self.tree.lookup_transform(normalize_frame_id(source[3:]), frame, times)
        if poses is None:
            raise Error(f"has no tf from {source[3:]} to {frame}; {self._list_sources(frame)}")
        return poses

    def find_sensor_in_world(self, frame: str, times: list[int]) -> tuple[str, Poses] | None:
        """The sensor's frame and its poses, if `frame` is a world frame with a trajectory."""
        links = [link for link in self._odometry.values() if link.parent == frame != link.child]
        if not links and not _WORLD_FRAME.search(frame):
            return None
        if not links:
            links = [
                link
                for link in self._odometry.values()
                if link.child != frame
                and self.tree.find_common_ancestor(frame, link.parent) is not None
            ] or self.tree.find_moving_links(frame, _WORLD_FRAME)
        if not links:
            return None
        # A SLAM system stamps a registered cloud and its pose alike.
        link = max(links, key=lambda link: link.count_common_times(times))
        lidars = [
            name for name in self.tree.list_descendants(link.child) if _LIDAR_FRAME.search(name)
        ]
        sensor = lidars[0] if len(lidars) == 1 else link.child
        T_frame_parent = self.tree.lookup_transform(frame, link.parent, times)
        assert T_frame_parent is not None
        return sensor, T_frame_parent @ self._compose_odometry(link, sensor, times, False)

    def _read_pose_topic(self, topic: str) -> Link:
        # A Path repeats its poses, perhaps optimised since, so the last for each stamp counts.
        latest = {
            convert_stamp(message.header.stamp): message
            for reader in self._readers
            for message in _iterate_stamped_poses(reader, topic)
        }
        if len(latest) == 1 and 0 in latest:
            raise Error(f"the poses in {topic} have no stamps")
        link = Link("", "")
        for message in latest.values():
            pose = _get_pose(message)
            link.add_pose(message.header.stamp, pose.position, pose.orientation)
        return link

    def _select_default_source(self, frame: str) -> str | None:
        """Never a PoseStamped or Path topic, since goals and plans have those types too."""
        if len(self._odometry) > 1:
            raise Error(f"has several odometry topics; {self._list_sources(frame)}")
        world = self.tree.find_world_frame(frame)
        return next(iter(self._odometry), world and f"tf:{world}")

    def _list_sources(self, frame: str) -> str:
        frames = self.tree.list_ancestors(frame)[1:]
        sources = [*self._odometry, *self._pose_topics, *(f"tf:{name}" for name in frames)]
        return f"choose the poses from {', '.join(sources)}" if sources else "give a pose file"

    def _compose_odometry(
        self, odometry: Link, frame: str, times: list[int], of_body: bool
    ) -> Poses:
        T_world_body = odometry.interpolate_poses(times)
        if of_body:
            return T_world_body
        T_body_sensor = self.tree.lookup_transform(odometry.child, frame, times)
        if T_body_sensor is None:
            raise Error(
                f"has odometry of {odometry.child!r}, and no tf from there to the clouds' frame "
                f"{frame!r}; give T_body_sensor with --extrinsic, or in Python use of_body"
            )
        return T_world_body @ T_body_sensor
