"""The sensor's pose in the robot's frames, from live tf and odometry messages."""

import time
from bisect import bisect_left
from dataclasses import dataclass
from threading import Condition
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarloc import Error
from polarloc._frames import (
    Link,
    Poses,
    TransformTree,
    convert_stamp,
    normalize_frame_id,
    require_transform,
)

Matrix = NDArray[np.floating[Any]]

DEFAULT_BASE_FRAME = "base_link"
_HISTORY_NS = 10 * 10**9
"""As in tf2's default buffer."""


class _LiveLink(Link):
    def add_pose(self, stamp: Any, position: Any, rotation: Any) -> None:
        """Discards expired poses, and later ones, which are from before a clock jump."""
        time_ns = convert_stamp(stamp)
        first, end = (bisect_left(self._times, limit) for limit in (time_ns - _HISTORY_NS, time_ns))
        del self._times[end:], self._times[:first], self._rows[7 * end :], self._rows[: 7 * first]
        super().add_pose(stamp, position, rotation)


def _reuse_link(link: Link | None, message: Any, *, is_static: bool = False) -> Link:
    """`link`, or a new one if the frames of `message` differ from it."""
    new = _LiveLink(message.header.frame_id, message.child_frame_id, is_static=is_static)
    if link and (link.parent, link.child, link.is_static) == (new.parent, new.child, is_static):
        return link
    return new


class _LiveTree(TransformTree):
    def add_transform(self, item: Any, *, is_static: bool) -> None:
        """As in tf2, a frame may change its parent, and an invalid pair of frames is ignored."""
        old_link = self._links.get(normalize_frame_id(item.child_frame_id))
        link = _reuse_link(old_link, item, is_static=is_static)
        if link.parent and link.child not in ("", link.parent):
            link.add_pose(item.header.stamp, item.transform.translation, item.transform.rotation)
            self._links[link.child] = link


@dataclass(frozen=True)
class SensorPose:
    frame: str
    T_frame_sensor: Matrix
    """All NaN if it is unknown at the scan's time."""

    @property
    def is_known(self) -> bool:
        return bool(np.isfinite(self.T_frame_sensor).all())


@dataclass(frozen=True)
class ScanTransforms:
    base: SensorPose
    odometry: SensorPose | None
    """None if the robot publishes no odometry."""
    root: SensorPose
    """In the frame that has no parent on tf, and so becomes the map's child."""

    @property
    def is_known(self) -> bool:
        return all(pose.is_known for pose in (self.base, self.odometry, self.root) if pose)


class TransformBuffer:
    """Every method is safe from many threads."""

    def __init__(self, *, map_frame: str, odom_frame: str, base_frame: str) -> None:
        self._map_frame, self._odom_frame, self._base_frame = map_frame, odom_frame, base_frame
        self._tree = _LiveTree()
        self._odometry: Link | None = None
        self._changed = Condition()

    def add_transforms(self, message: Any, *, is_static: bool = False) -> None:
        with self._changed:
            for item in message.transforms:
                # A transform from the map is a localiser's output, usually this node's own.
                if normalize_frame_id(item.header.frame_id) != self._map_frame:
                    self._tree.add_transform(item, is_static=is_static)
            self._changed.notify_all()

    def add_odometry(self, message: Any) -> None:
        with self._changed:
            self._odometry = _reuse_link(self._odometry, message)
            pose = message.pose.pose
            self._odometry.add_pose(message.header.stamp, pose.position, pose.orientation)
            self._changed.notify_all()

    def lookup_transform(self, target: str, target_ns: int, source: str, source_ns: int) -> Poses:
        """T_target_source with each frame at its own time. It raises Error rather than wait."""
        with self._changed:
            poses = self._tree.lookup_transform_across_time(
                target, [target_ns], source, [source_ns]
            )
        require_transform(poses[0], target, source)
        return np.asarray(poses[0])

    def wait_for_transforms(
        self, sensor: str, time_ns: int, timeout: float, default_base: str
    ) -> ScanTransforms:
        """Returns after `timeout` seconds with those that are known by then. `default_base` is the
        base if there is no base_frame, and tf does not connect the sensor to base_link."""
        with self._changed:
            world_frames = [self._map_frame, self._odom_frame]
            if sensor in ("", *world_frames) or (
                self._odometry and self._odometry.parent == sensor
            ):
                raise Error(f"header.frame_id must be the sensor's frame, got {sensor!r}")
            deadline = time.monotonic() + timeout
            while True:
                transforms = self._lookup_transforms(sensor, time_ns, default_base)
                if transforms.is_known or not self._changed.wait(deadline - time.monotonic()):
                    return transforms

    def _lookup_transforms(self, sensor: str, time_ns: int, default_base: str) -> ScanTransforms:
        def is_connected(frame: str) -> bool:
            return self._tree.find_common_ancestor(frame, sensor) is not None

        def lookup(target: str, source: str = sensor) -> Matrix:
            poses: Poses | None = self._tree.lookup_transform(target, source, [time_ns])
            return np.full((4, 4), np.nan) if poses is None else poses[0]

        base = self._base_frame or (
            DEFAULT_BASE_FRAME if is_connected(DEFAULT_BASE_FRAME) else default_base
        )
        root = self._tree.list_ancestors(sensor)[-1]
        root_pose, odometry = SensorPose(root, lookup(root)), None
        # tf comes first, since a filter may publish another pose there than the topic has. A static
        # transform from odom_frame is a placeholder, and no evidence that the robot is stationary.
        if is_connected(self._odom_frame) and self._tree.find_world_frame(sensor):
            is_root = root == self._odom_frame
            odometry = (
                root_pose if is_root else SensorPose(self._odom_frame, lookup(self._odom_frame))
            )
        elif link := self._odometry:
            T_odometry_sensor = link.interpolate_poses([time_ns])[0] @ lookup(link.child)
            odometry = SensorPose(link.parent, T_odometry_sensor)
            if not is_connected(link.parent) and link.parent not in ("", self._map_frame):
                root = self._tree.list_ancestors(link.parent)[-1]
                root_pose = SensorPose(root, lookup(root, link.parent) @ T_odometry_sensor)
        return ScanTransforms(SensorPose(base, lookup(base)), odometry, root_pose)
