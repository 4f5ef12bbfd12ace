"""Scans and poses from ROS 1 and ROS 2 bags, through the rosbags library and without ROS."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from polarloc._clouds import POINT_CLOUD2, convert_array_to_cloud
from polarloc._core import (
    Error,
    RadarKind,
    RadarScan,
    are_in_sensor_frame,
    read_cloud,
)
from polarloc._frames import Poses, convert_stamp, normalize_frame_id, require_transform
from polarloc._radar_messages import IMAGE, RadarDecoder

try:
    from rosbags.highlevel import AnyReader

    from polarloc._bag_files import MessageIndex, list_bag_parts, open_bag_part
    from polarloc._pose_sources import EAGER_TYPES, PoseSources
    from polarloc._scan_topics import ScanTopic, TopicCatalogue
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "reading a bag needs the rosbags library: install polarloc[bags]", name=missing.name
    ) from missing

if TYPE_CHECKING:
    from typing import Self

_PathLike = str | os.PathLike[str]


class Bag:
    """The scans of one topic, in the order of their stamps. It is safe from many threads.

    `path` is a .bag, .mcap or .db3 file, a ROS 2 bag's directory, or a directory or list of the
    parts of a split bag. `topic` is needed only if several have clouds, or for a scanning radar's
    images beside clouds. It can name several radars, separated by commas, for `read_radar_scan` to
    join. Opening reads the bag once, for the stamps and the poses. One topic's clouds in a world
    frame are transformed to the sensor's, if the bag has odometry or tf for that.
    """

    path: Path
    """The first, if a list was given."""
    topic: str
    """The first, if several were given."""
    frame: str
    """The frame of the scans as they are returned."""
    times_ns: list[int]
    """Each scan's stamp. If all are zero, they are the times of recording instead."""

    def __init__(self, path: _PathLike | Sequence[_PathLike], topic: str | None = None) -> None:
        paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
        if not paths:
            raise Error("path must name at least one bag")
        self.path = paths[0]
        self._lock = threading.Lock()
        self._world_frame: str | None = None
        self._T_world_sensor: Poses | None = None
        with ExitStack() as stack:
            readers = []
            for given_path in paths:
                with _add_path_context(given_path):
                    parts = list_bag_parts(given_path)
                for part in parts:
                    with _add_path_context(part):
                        readers.append(stack.enter_context(open_bag_part(part)))
            with _add_path_context(self.path):
                self._catalogue = TopicCatalogue(readers)
                topics = self._catalogue.select_topics(topic)
                self._messages = MessageIndex(len(topics))
                stack.callback(self._messages.close)
                self._pose_sources = PoseSources(readers)
                self._index_messages(readers, topics)
                first = self._first_topic = topics[0]
                self.topic, self.frame, self.times_ns = first.name, first.frame, first.times_ns
                self._joined_topics = [
                    (other, other.pair_messages(first, self._pose_sources.tree))
                    for other in topics[1:]
                ]
                if first.message_type != IMAGE and not self._joined_topics:
                    self._detect_world_frame()
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.times_ns)

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, i: int) -> NDArray[np.float32]:
        """Rows of x, y, z and intensity."""
        message = self.message(i)
        with _add_path_context(self.path):
            return np.asarray(read_cloud(message))

    def message(self, i: int) -> Any:
        """The PointCloud2, or for a Livox or world-frame cloud an object with its attributes."""
        i = range(len(self))[i]
        with _add_path_context(self.path):
            if self._first_topic.message_type == IMAGE:
                raise Error(
                    f"has images in {self.topic}, not clouds; if they are a radar's polar images, "
                    "add `radar`=scanning"
                )
            if self._joined_topics:
                raise Error("several topics are joined only for radar; add `radar`=4d or chip")
            return self._read_in_sensor_frame(i)

    def read_radar_scan(
        self,
        i: int,
        kind: RadarKind,
        metres_per_bin: float | None = None,
        clockwise: bool | None = None,
        has_azimuth_rows: bool | None = None,
    ) -> RadarScan:
        """A scanning radar's Image, read as by `decode_radar_image`, or else a PointCloud2.

        With several topics, each other topic's nearest message is joined to it through tf, unless
        that is over 0.06 s away.
        """
        i = range(len(self))[i]
        decoder = RadarDecoder(kind, metres_per_bin, clockwise, has_azimuth_rows)
        with _add_path_context(self.path):
            self._check_radar_type(kind)
            others = []
            for topic, pairs in self._joined_topics:
                if i in pairs:
                    index, T_first_other = pairs[i]
                    require_transform(T_first_other, self.frame, topic.frame)
                    others.append((self._read_message(topic, index), T_first_other))
            return decoder.decode_scan(self._read_in_sensor_frame(i), others)

    def poses(self, source: str | None = None, *, of_body: bool = False) -> Poses | None:
        """T_world_sensor for each cloud, or NaN where there is no pose at its time.

        `source` is an Odometry, PoseStamped or Path topic, or "tf:" and a frame. By default it is
        the only Odometry topic, or else the root of the tf tree; with neither, the result is None.
        `of_body` gives the poses of the odometry's child frame, for a bag whose tf does not lead to
        the sensor.
        """
        with _add_path_context(self.path), self._lock:
            if of_body and self._world_frame is not None:
                raise Error(
                    f"its clouds are transformed from {self._world_frame!r} to {self.frame!r}, so "
                    "no extrinsic applies"
                )
            return self._pose_sources.read_poses(source, self.frame, self.times_ns, of_body=of_body)

    def _check_radar_type(self, kind: RadarKind) -> None:
        expected_type = IMAGE if kind == RadarKind.SCANNING else POINT_CLOUD2
        if self._first_topic.message_type != expected_type:
            choices = ", ".join(self._catalogue.list_topics(expected_type))
            raise Error(
                f"{self.topic} is {self._first_topic.message_type}, and this kind of `radar` needs "
                f"{expected_type}; "
                + (f"choose a topic from {choices}" if choices else "it has none")
            )

    def _read_message(self, topic: ScanTopic, index: int) -> Any:
        with self._lock:
            reader, data = self._messages.read_message(topic.message_indices[index])
            return topic.deserialize_message(reader, data)

    def _read_in_sensor_frame(self, index: int) -> Any:
        message = self._read_message(self._first_topic, index)
        if self._T_world_sensor is None:
            return message
        pose = self._T_world_sensor[index]
        if np.isnan(pose).any():
            raise Error(
                f"cloud {index} is in the world frame {self._world_frame!r}, and there is no pose "
                f"of {self.frame!r} at its time"
            )
        points = np.array(read_cloud(message))
        points[:, :3] = (points[:, :3] - pose[:3, 3]) @ pose[:3, :3]
        return convert_array_to_cloud(message.header.stamp, self.frame, points)

    def _index_messages(self, readers: list[AnyReader], topics: list[ScanTopic]) -> None:
        stamps = topics[0].times_ns
        for reader in readers:
            earlier_count = len(stamps)
            self._index_part(reader, {(topic.name, topic.message_type): topic for topic in topics})
            repeated_stamps = set(stamps[earlier_count:]).intersection(stamps[:earlier_count]) - {0}
            if 2 * len(repeated_stamps) > len(stamps) - earlier_count:
                raise Error(f"{reader.paths[0]} repeats the clouds of another part; omit one")
        for topic in topics:
            topic.sort_messages(self._messages.log_times)

    def _index_part(self, reader: AnyReader, topics: dict[tuple[str, str], ScanTopic]) -> None:
        scan_connections = [c for c in reader.connections if (c.topic, c.msgtype) in topics]
        selected = scan_connections + [c for c in reader.connections if c.msgtype in EAGER_TYPES]
        # An empty selection would mean every topic.
        for connection, log_time, data in reader.messages(selected) if selected else ():
            if connection.msgtype in EAGER_TYPES:
                message = reader.deserialize(data, connection.msgtype)
                self._pose_sources.add_message(connection, message)
                continue
            topic = topics[connection.topic, connection.msgtype]
            header = topic.deserialize_message(reader, data).header
            topic.frame = normalize_frame_id(header.frame_id)
            topic.times_ns.append(convert_stamp(header.stamp))
            topic.message_indices.append(len(self._messages.log_times))
            self._messages.append_message(reader, scan_connections, log_time)

    def _detect_world_frame(self) -> None:
        trajectory = self._pose_sources.find_sensor_in_world(self.frame, self.times_ns)
        if trajectory is None:
            return
        sensor_frame, poses = trajectory
        world_frame, self.frame = self.frame, sensor_frame
        # Some publishers label sensor-frame clouds with the world frame, to display them.
        if not are_in_sensor_frame(self.__getitem__, poses):
            self._world_frame, self._T_world_sensor = world_frame, poses


@contextmanager
def _add_path_context(path: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{path}: {error}") from None
    except Exception as error:  # A corrupt bag raises whatever its container's library does.
        raise Error(f"{path}: cannot be read as a bag: {str(error) or repr(error)}") from error
