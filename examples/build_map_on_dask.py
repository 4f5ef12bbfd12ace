"""Builds a map in shards on a Dask cluster: build_map_on_dask.py SEQUENCE OUTPUT.map

Every worker must see the sequence and the output's directory at the same paths.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polarloc
from distributed import Client, LocalCluster

PLACES_PER_COMMIT = 256


def build_shard(sequence: Path, indices: range, shard_file: Path) -> Path:
    """Describes the scans at `indices`. A place's id is its scan's index in the whole sequence."""
    reader = polarloc.ScanReader(sequence)
    poses = reader.read_poses()
    times_ns = reader.sequence.times_ns
    entries = []

    def add_entry(result: polarloc.FrameResult) -> None:
        if result.description is None:
            raise polarloc.Error(result.error)
        index = indices[result.index]
        has_pose = len(poses) > 0 and np.isfinite(poses[index]).all()
        place = polarloc.Place(
            index,
            name=reader.get_name(index),
            time_ns=int(times_ns[index]) if len(times_ns) > 0 else None,
            T_world_sensor=poses[index] if has_pose else None,
        )
        entries.append((place, result.description))

    polarloc.ScanPipeline(reader, thread_count=1).select_frames(list(indices)).run(add_entry)
    shard_file.unlink(missing_ok=True)  # Dask runs a task again if its worker is lost.
    with polarloc.Map.create(shard_file) as shard:
        shard.add(entries)
    return shard_file


def append_shard(site: polarloc.Map, shard_file: Path) -> None:
    """The shards share one frame, so they need no alignment. Their descriptors are copied."""
    with polarloc.Map.open(shard_file) as shard:
        ids = [place.id for place in shard.places()]
        for start in range(0, len(ids), PLACES_PER_COMMIT):
            site.add([shard.entry(i, site.model) for i in ids[start : start + PLACES_PER_COMMIT]])


def build_map(client: Client, sequence: Path, output: Path, shard_size: int) -> None:
    if output.exists():
        raise FileExistsError(output)
    indices = range(len(polarloc.ScanReader(sequence)))
    with tempfile.TemporaryDirectory(dir=output.parent) as name:
        directory = Path(name)
        starts = indices[::shard_size]
        shards = client.map(
            build_shard,
            [sequence] * len(starts),
            [indices[start : start + shard_size] for start in starts],
            [directory / f"{start}.map" for start in starts],
        )
        with polarloc.Map.create(directory / "site.map") as site:
            site.reserve_ids(sequence.name, len(indices))
            for shard in shards:
                append_shard(site, shard.result())
        (directory / "site.map").rename(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--scheduler", help="a cluster's address; by default local processes")
    parser.add_argument("--workers", type=int, help="local processes; by default one for each core")
    parser.add_argument("--shard-size", type=int, default=1000, help="scans in each task")
    arguments = parser.parse_args()
    cluster = arguments.scheduler or LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=arguments.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with Client(cluster) as client:  # type: ignore[no-untyped-call]
        sequence, output = arguments.sequence.resolve(), arguments.output.resolve()
        build_map(client, sequence, output, arguments.shard_size)
    if isinstance(cluster, LocalCluster):
        cluster.close()


if __name__ == "__main__":
    main()
