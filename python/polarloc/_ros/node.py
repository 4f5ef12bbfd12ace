"""Creates the node, and runs it until SIGINT or SIGTERM."""

import signal
from argparse import ArgumentError
from pathlib import Path
from threading import Event

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from polarloc import Map
from polarloc._ros.localization import Localization
from polarloc._ros.loop_closure import LoopClosure


def run_node(map_file: Path | None, ros_arguments: list[str]) -> None:
    """Without `map_file`, the node publishes loop closures."""
    site = Map.open(map_file) if map_file else None
    try:
        # rclpy's own handlers would invalidate the context while a worker thread publishes.
        rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ArgumentError(None, f"ROS rejected its arguments or environment: {error}") from error
    try:
        node = rclpy.create_node("polarloc_loops" if site is None else "polarloc")
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        is_stopping = Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: is_stopping.set())
        processor = LoopClosure(node) if site is None else Localization(node, site)
        with processor.run_worker():
            # The processor's timers bound each wait.
            while not is_stopping.is_set():
                executor.spin_once()
        node.destroy_node()
    finally:
        rclpy.shutdown()
