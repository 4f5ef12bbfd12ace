"""The topics of a bag that hold scans."""

from dataclasses import dataclass, field
from typing import Any

from rosbags.highlevel import AnyReader

from polarloc._clouds import LIVOX_TYPES, POINT_CLOUD2, decode_livox_message
from polarloc._core import Error
from polarloc._frames import Poses, TransformTree
from polarloc._radar_messages import IMAGE, MAX_JOIN_OFFSET_NS, find_message_to_join


@dataclass
class ScanTopic:
    name: str
    message_type: str
    frame: str = ""
    times_ns: list[int] = field(default_factory=list)
    message_indices: list[int] = field(default_factory=list)
    """For each of `times_ns`, the message's index in the bag's MessageIndex."""

    def deserialize_message(self, reader: AnyReader, data: bytes) -> Any:
        if self.message_type in LIVOX_TYPES:
            return decode_livox_message(data, is_cdr=reader.is2)
        return reader.deserialize(data, self.message_type)

    def sort_messages(self, log_times: list[int]) -> None:
        """By their stamps, or if all are zero by the times of recording."""
        if not self.times_ns:
            raise Error(f"has no messages in {self.name}")
        if not any(self.times_ns):
            self.times_ns = [log_times[index] for index in self.message_indices]
        pairs = sorted(zip(self.times_ns, self.message_indices, strict=True))
        self.times_ns, self.message_indices = map(list, zip(*pairs, strict=True))

    def pair_messages(
        self, first: "ScanTopic", tree: TransformTree
    ) -> dict[int, tuple[int, Poses]]:
        """By scan of `first`: the index of this topic's scan to join to it, and T_first_self."""
        indices = {
            first_index: index
            for first_index, time_ns in enumerate(first.times_ns)
            if (index := find_message_to_join(self.times_ns, time_ns)) is not None
        }
        if not indices:
            raise Error(
                f"has no message in {self.name} within {MAX_JOIN_OFFSET_NS / 1e9:g} s of one in "
                f"{first.name}; they need the same clock"
            )
        poses = tree.lookup_transform_across_time(
            first.frame,
            [first.times_ns[index] for index in indices],
            self.frame,
            [self.times_ns[index] for index in indices.values()],
        )
        return dict(zip(indices, zip(indices.values(), poses, strict=True), strict=True))


class TopicCatalogue:
    """The message type of each topic that has messages."""

    def __init__(self, readers: list[AnyReader]) -> None:
        connections = [connection for reader in readers for connection in reader.connections]
        self._types = {c.topic: c.msgtype for c in connections if c.msgcount}

    def list_topics(self, *message_types: str) -> list[str]:
        return sorted(name for name in self._types if self._types[name] in message_types)

    def select_topics(self, names: str | None) -> list[ScanTopic]:
        """`names` are separated by commas. The default is the only PointCloud2 topic, or else the
        only Livox topic, or else the only Image topic."""
        clouds, images = self.list_topics(POINT_CLOUD2, *LIVOX_TYPES), self.list_topics(IMAGE)
        if not clouds and not images:
            contents = [f"{name} ({kind})" for name, kind in sorted(self._types.items())[:20]]
            raise Error(
                "has no PointCloud2, Livox CustomMsg or Image messages, only: "
                + (", ".join(contents) or "none")
            )
        choices = "choose a topic from " + ", ".join([*clouds, *(f"{n} (Image)" for n in images)])
        if names is None:
            selected = self.list_topics(POINT_CLOUD2) or clouds or images
            if len(selected) > 1:
                raise Error(f"has several topics with scans; {choices}")
        else:
            selected = [name.strip() for name in names.split(",")]
        for name in selected:
            if name not in clouds + images:
                raise Error(f"has no scans in {name!r}; {choices}")
            if selected.count(name) > 1:
                raise Error(f"topic names {name} more than once")
            if len(selected) > 1 and self._types[name] != POINT_CLOUD2:
                raise Error(f"only PointCloud2 topics can be joined; {name} is {self._types[name]}")
        return [ScanTopic(name, self._types[name]) for name in selected]
