"""The poses of ROS frames at given times, from odometry and tf messages."""

import math
import re
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarloc._core import Error, interpolate

Poses = NDArray[np.float64]
"""N x 4 x 4. A pose that is missing is all NaN."""


def normalize_frame_id(frame_id: str) -> str:
    """tf2 ignores the leading slash that tf allowed."""
    return frame_id.removeprefix("/")


def convert_stamp(stamp: Any) -> int:
    """To nanoseconds."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def require_transform(T_target_source: Poses, target: str, source: str) -> None:
    """Raises Error if the one pose is missing."""
    if np.isnan(T_target_source).any():
        raise Error(f"tf has no transform between {target!r} and {source!r} at the scan's time")


def _invert_poses(poses: Poses) -> Poses:
    """Unlike np.linalg.inv, this propagates NaN."""
    inverses = poses.copy()
    inverses[:, :3, :3] = poses[:, :3, :3].transpose(0, 2, 1)
    inverses[:, :3, 3:] = -inverses[:, :3, :3] @ poses[:, :3, 3:]
    return inverses


class Link:
    """T_parent_child over time. A static link has its last value at all times."""

    def __init__(self, parent: str, child: str, *, is_static: bool = False) -> None:
        self.parent = normalize_frame_id(parent)
        self.child = normalize_frame_id(child)
        self.is_static = is_static
        self._times = array("q")
        self._rows = array("d")

    def add_pose(self, stamp: Any, position: Any, rotation: Any) -> None:
        row = (position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w)
        # Publishers send NaN or a zero quaternion while they have no estimate.
        if all(map(math.isfinite, row)) and any(row[3:]):
            self._times.append(convert_stamp(stamp))
            self._rows.extend(row)

    def count_common_times(self, times: list[int]) -> int:
        return len(set(self._times).intersection(times))

    def interpolate_poses(self, times: list[int]) -> Poses:
        pose_times, rows = np.array(self._times), np.array(self._rows).reshape(-1, 7)
        if self.is_static and len(pose_times):
            return np.asarray(interpolate([0], rows[-1:], [0] * len(times)))
        order = np.argsort(pose_times, kind="stable")
        return np.asarray(interpolate(pose_times[order].tolist(), rows[order], times))


class TransformTree:
    """The frames of /tf and /tf_static, each with its one parent."""

    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        self._frames_with_multiple_parents: set[str] = set()

    def add_message(self, message: Any, *, is_static: bool) -> None:
        for item in message.transforms:
            child, parent = (
                normalize_frame_id(item.child_frame_id),
                normalize_frame_id(item.header.frame_id),
            )
            if child not in self._links:
                self._links[child] = Link(parent, child, is_static=is_static)
            if self._links[child].parent != parent:
                self._frames_with_multiple_parents.add(child)
            transform = item.transform
            self._links[child].add_pose(
                item.header.stamp, transform.translation, transform.rotation
            )

    def _iterate_links_to_root(self, frame: str) -> Iterator[Link]:
        for _ in range(len(self._links) + 1):
            if frame not in self._links:
                return
            yield self._links[frame]
            frame = self._links[frame].parent
        raise Error(f"its tf frames form a cycle through {frame}")

    def list_ancestors(self, frame: str) -> list[str]:
        """The frame itself, then its parent, and so on."""
        return [frame, *(link.parent for link in self._iterate_links_to_root(frame))]

    def find_world_frame(self, frame: str) -> str | None:
        """The root above a frame, if the frame is not fixed in it."""
        is_moving = not all(link.is_static for link in self._iterate_links_to_root(frame))
        return self.list_ancestors(frame)[-1] if is_moving else None

    def list_descendants(self, frame: str) -> list[str]:
        return [child for child in self._links if frame in self.list_ancestors(child)[1:]]

    def find_moving_links(self, frame: str, world_pattern: re.Pattern[str]) -> list[Link]:
        """The non-static links from a world frame that is connected to `frame` to a body."""
        return [
            link
            for link in self._links.values()
            if not link.is_static
            and world_pattern.search(link.parent)
            and not world_pattern.search(link.child)
            and self.find_common_ancestor(frame, link.parent) is not None
        ]

    def find_common_ancestor(self, first: str, second: str) -> str | None:
        candidates = self.list_ancestors(first)
        return next((frame for frame in self.list_ancestors(second) if frame in candidates), None)

    def lookup_transform(self, target: str, source: str, times: list[int]) -> Poses | None:
        """T_target_source, or None if the frames are not connected."""
        shared = self.find_common_ancestor(target, source)
        if shared is None:
            return None
        T_shared_target = self._compose_links(shared, target, times)
        return _invert_poses(T_shared_target) @ self._compose_links(shared, source, times)

    def lookup_transform_across_time(
        self, target: str, target_times: list[int], source: str, source_times: list[int]
    ) -> Poses:
        """T_target_source with each frame at its own time, as tf2 gives it with the root as the
        fixed frame. Where tf lacks that motion, both frames are at the target's time."""
        simultaneous = self.lookup_transform(target, source, target_times)
        if simultaneous is None:
            raise Error(f"tf has no transform between {target!r} and {source!r}")
        root = self.list_ancestors(target)[-1]
        T_root_target = self._compose_links(root, target, target_times)
        poses = _invert_poses(T_root_target) @ self._compose_links(root, source, source_times)
        return np.where(np.isnan(poses).any(axis=(1, 2), keepdims=True), simultaneous, poses)

    def _compose_links(self, ancestor: str, frame: str, times: list[int]) -> Poses:
        poses: Poses = np.tile(np.eye(4), (len(times), 1, 1))
        for link in self._iterate_links_to_root(frame):
            if link.child == ancestor:
                break
            if link.child in self._frames_with_multiple_parents:
                raise Error(f"its tf frame {link.child} has more than one parent")
            poses = link.interpolate_poses(times) @ poses
        return poses
