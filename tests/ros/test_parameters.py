"""The node's arguments and parameters, as rclpy parses them."""

import subprocess
from argparse import ArgumentError

import pytest
import rclpy
from polarloc._ros.parameters import LocalizationParameters
from ros_peer import COMMAND, init_on_loopback


@pytest.fixture(scope="module", autouse=True)
def _middleware(tmp_path_factory):
    with init_on_loopback(tmp_path_factory.mktemp("ros-log")):
        yield


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        ("absent.map", 1, "absent.map"),
        (
            "--loops --ros-args -p threshold:=2",
            2,
            "threshold must be a number in [0.001, 1], got 2",
        ),
        ("--loops --ros-args --unknown", 2, "--unknown"),
    ],
)
def test_a_failed_start_names_its_cause(arguments, exit_code, cause):
    process = subprocess.run([*COMMAND, *arguments.split()], capture_output=True, text=True)
    assert process.returncode == exit_code
    assert cause in process.stderr
    assert "Traceback" not in process.stderr


def read_parameters(*assignments):
    arguments = [word for assignment in assignments for word in ("-p", assignment)]
    node = rclpy.create_node(
        "parameters",
        cli_args=["--ros-args", *arguments],
        enable_rosout=False,
        start_parameter_services=False,
    )
    try:
        return LocalizationParameters.declare_on(node)
    finally:
        node.destroy_node()


def test_parameters_are_read_as_users_type_them():
    assert read_parameters() == LocalizationParameters()
    assert read_parameters(
        "up:=[0,0,-1]", "near:=[1.5, 2.0]", "radius:=20", "candidates:=3.0", "map_frame:=/world"
    ) == LocalizationParameters(
        up=(0, 0, -1), near=(1.5, 2), radius=20, candidates=3, map_frame="world"
    )
    expected = LocalizationParameters(radar="4d", radar_topics=("/a", "b"), radar_height=0.5)
    for topics in ("/a,b", "/a, b", "[/a, b]"):
        assert (
            read_parameters("radar:=4d", f"radar_topics:={topics}", "radar_height:=0.5") == expected
        )


@pytest.mark.parametrize(
    "assignments",
    [
        "up:=[0,1]",
        "up:=[0,0,0]",
        "up:=1",
        "near:=ab",
        "radius:=.nan",
        "radius:=true",
        "candidates:=1.5",
        "deskew:=1",
        "map_frame:=odom",
        "base_frame:=7",
        "radar:=navtech",
        "use_lidar:=false",
        "radar_topics:=/front",
        "radar_topics:=[1,2] radar:=4d",
        "radar_topics:=/a,/a radar:=4d",
        "radar_topics:=/a,,/b radar:=4d",
        "radar_topics:=/a-b radar:=4d",
        "radar_topics:=/a,/b radar:=scanning",
        "radar_fov:=2 radar:=4d",
        "clockwise:=1 radar:=scanning",
        "metres_per_bin:=0.1 radar:=chip",
    ],
)
def test_an_invalid_parameter_is_named(assignments):
    """The first of `assignments` is the invalid one."""
    with pytest.raises(ArgumentError, match=f"parameter {assignments.split(':=')[0]} must"):
        read_parameters(*assignments.split())
