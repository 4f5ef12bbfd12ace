"""The command line of `polarloc ros`. Its help needs no ROS."""

import argparse
import sys
from itertools import takewhile
from pathlib import Path
from sysconfig import get_python_version

from polarloc import Error


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="polarloc ros",
        usage="%(prog)s (MAP | --loops | --launch-file) [--ros-args ...]",
        description="Run a ROS 2 node that localises LiDAR scans on 'points', or radar, in a map.",
        epilog="Example: polarloc ros site.map --ros-args -r points:=/ouster/points",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("map", metavar="MAP", nargs="?", type=Path, help="a file from polarloc map")
    mode.add_argument("--loops", action="store_true", help="publish loop closures, with no map")
    mode.add_argument("--launch-file", action="store_true", help="print the launch file's path")
    return parser


def run_ros_command(arguments: list[str]) -> int:
    """`arguments` follow `polarloc ros`. Returns the exit code."""
    own_arguments = list(takewhile("--ros-args".__ne__, arguments))
    options = _create_parser().parse_args(own_arguments)
    if options.launch_file:
        print(Path(__file__).with_name("polarloc_launch.py"))
        return 0
    try:
        from polarloc._ros.node import run_node
    except ImportError as error:
        print(
            f"polarloc: ros needs ROS 2 for Python {get_python_version()}, with tf2_msgs and "
            f"common_interfaces; source its setup.bash first ({error})",
            file=sys.stderr,
        )
        return 1
    try:
        run_node(options.map, arguments[len(own_arguments) :])
    except (Error, argparse.ArgumentError) as error:
        print(f"polarloc: {error}", file=sys.stderr)
        return 1 if isinstance(error, Error) else 2
    return 0
