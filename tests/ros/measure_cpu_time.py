"""Processor time for a scan, of the node and of `polarloc track`: measure_cpu_time.py MAP SEQUENCE

The sequence is a simulated one, whose poses serve as odometry. Both programs get the same scans,
and the time of the first ten, which includes the start and the global search, is subtracted.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polarloc
from ros_peer import LATCHED, Peer, create_scan, create_tf, init_on_loopback
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

WARM_UP_COUNT = 10


def measure_track_seconds(map_file, scans, times_ns, poses, directory):
    (directory / "scans").mkdir(parents=True)
    for i, scan in enumerate(scans):
        scan.tofile(directory / f"scans/{i:06}.bin")
    np.savetxt(directory / "times.txt", np.divide(times_ns, 1e9))
    np.savetxt(directory / "odometry.txt", poses[:, :3].reshape(-1, 12))
    command = [sys.executable, "-m", "polarloc", "track", map_file, directory, "--threads", "1"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, "--odometry", directory / "odometry.txt"], stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def read_cpu_seconds(process_id):
    user_ticks, system_ticks = Path(f"/proc/{process_id}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def measure_node_seconds(peer, map_file, scans, times_ns, poses):
    states = peer.subscribe(String, "/polarloc/state", LATCHED)
    peer.advertise(TFMessage, "/tf")
    peer.start_node(map_file, diagnostic_period=1.0)
    cpu_seconds = []
    for scan, time_ns, pose in zip(scans, times_ns, poses, strict=True):
        peer.publish("/tf", create_tf("odom", "lidar", time_ns, pose))
        peer.publish("/points", create_scan(scan, time_ns))
        peer.wait_until(lambda: len(states) > len(cpu_seconds))
        cpu_seconds.append(read_cpu_seconds(peer.process.pid))
    peer.stop_node()
    print(f"The node tracked {sum(state.data == 'tracking' for state in states)} of {len(scans)}")
    return cpu_seconds[-1] - cpu_seconds[WARM_UP_COUNT - 1]


def main(map_file, sequence, directory):
    reader = polarloc.ScanReader(sequence)
    scans = [np.array(frame.points) for frame in reader]
    inputs = (scans, [stamp.time_ns for stamp in reader.stamps], reader.read_poses())
    track_seconds = measure_track_seconds(map_file, *inputs, directory / "all")
    warm_up = (values[:WARM_UP_COUNT] for values in inputs)
    track_seconds -= measure_track_seconds(map_file, *warm_up, directory / "warm-up")
    with init_on_loopback(directory):
        peer = Peer(directory / "node.log")
        try:
            node_seconds = measure_node_seconds(peer, map_file, *inputs)
        finally:
            peer.close()
    print(f"{np.mean([len(scan) for scan in scans]):.0f} points a scan")
    for name, seconds in [("track", track_seconds), ("node", node_seconds)]:
        print(f"{name}: {1000 * seconds / (len(scans) - WARM_UP_COUNT):.1f} ms a scan")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(*sys.argv[1:], Path(temporary))
