"""The files of a possibly split bag, and random access to the messages in each."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from polarloc._core import Error

_SUFFIXES = (".bag", ".mcap", ".db3")
_CACHE_SIZE_PER_TOPIC = 32
"""Threads request scans slightly out of order. A larger cache saves seeks, and takes memory."""


def _is_single_bag(path: Path) -> bool:
    return (path / "metadata.yaml").exists() if path.is_dir() else path.suffix in _SUFFIXES


def _create_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(32), path.name)


def list_bag_parts(path: Path) -> list[Path]:
    """`path` itself, or the bags in it in natural order if it is a directory of bags."""
    if not path.exists():
        raise Error("does not exist")
    if not path.is_dir() or _is_single_bag(path):
        return [path]
    parts = [part for part in path.iterdir() if _is_single_bag(part) and part.name[0] != "."]
    if not parts:
        raise Error("has no metadata.yaml, and no .bag, .mcap or .db3 file")
    return sorted(parts, key=_create_sort_key)


def open_bag_part(path: Path) -> AnyReader:
    """The caller enters the reader as a context manager."""
    # ROS 2 bags from before Iron do not include the definitions of their messages.
    return AnyReader([path], default_typestore=get_typestore(Stores.LATEST))


class MessageIndex:
    """Random access to some topics' serialised messages, in reading order. Not thread-safe."""

    def __init__(self, topic_count: int) -> None:
        self._cache_size = _CACHE_SIZE_PER_TOPIC * topic_count
        self.log_times: list[int] = []
        self._sources: list[tuple[AnyReader, list[Any]]] = []
        self._source_indices: list[int] = []
        self._cache: OrderedDict[int, bytes] = OrderedDict()
        self._stream: Iterator[tuple[int, bytes]] = iter(())
        self._stream_start_time = 0
        self._last_index: int | None = None

    def append_message(self, reader: AnyReader, connections: list[Any], log_time: int) -> None:
        if not self._sources or self._sources[-1][0] is not reader:
            self._sources.append((reader, connections))
        self._source_indices.append(len(self._sources) - 1)
        self.log_times.append(log_time)

    def close(self) -> None:
        self._stream, self._last_index = iter(()), None

    def read_message(self, index: int) -> tuple[AnyReader, bytes]:
        if index not in self._cache:
            if not self._is_ahead_in_stream(index):
                self._stream_start_time = self.log_times[index]
                self._stream = self._iterate_from(self._source_indices[index])
            # If reading fails, the next call seeks again.
            self._last_index = None
            for stream_index, data in self._stream:
                self._cache.pop(stream_index, None)
                self._cache[stream_index] = data
                if len(self._cache) > self._cache_size:
                    self._cache.popitem(last=False)
                if stream_index == index:
                    break
            self._last_index = index
        return self._sources[self._source_indices[index]][0], self._cache[index]

    def _is_ahead_in_stream(self, index: int) -> bool:
        last = self._last_index
        return (
            last is not None
            and last < index <= last + self._cache_size
            and self._source_indices[last] == self._source_indices[index]
            and self.log_times[index] >= self._stream_start_time
        )

    def _iterate_from(self, source_index: int) -> Iterator[tuple[int, bytes]]:
        """A seek filters by log time, which can step back from one file of a bag to the next."""
        reader, connections = self._sources[source_index]
        start_time = self._stream_start_time
        messages = reader.messages(connections, start=start_time)
        for index in range(self._source_indices.index(source_index), len(self.log_times)):
            if self.log_times[index] < start_time:
                continue
            _, log_time, data = next(messages, (None, None, b""))
            if log_time != self.log_times[index]:
                raise Error(f"message {index} is missing; the bag has changed since it was opened")
            yield index, data
