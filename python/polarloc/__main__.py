"""The polarloc command: the C++ command line, which can open bags here, and the ROS 2 node."""

import os
import signal
import sys

from polarloc._core import run_command


def main() -> int:
    # Python would hold Ctrl-C back until the command returned, and ignore a closed pipe.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["ros"]:
        from polarloc._ros.command import run_ros_command

        return run_ros_command(sys.argv[2:])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return int(run_command([b"polarloc", *map(os.fsencode, sys.argv[1:])]))


if __name__ == "__main__":
    sys.exit(main())
