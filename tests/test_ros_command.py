"""What `polarloc ros` does without ROS. ros/ has the tests of the node."""

import runpy
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from conftest import polarloc
from polarloc._ros.command import run_ros_command


def test_the_native_command_names_the_python_package():
    process = polarloc("ros", "site.map", "--ros-args", "-r", "points:=/scan", code=1)
    assert "python -m polarloc ros" in process.stderr


def test_a_missing_ros_installation_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert run_ros_command(["site.map", "--ros-args", "-r", "points:=/scan"]) == 1
    assert "source its setup.bash" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [[], ["site.map", "--loops"], ["site.map", "-p", "a:=1"]])
def test_exactly_one_mode_is_required(arguments):
    with pytest.raises(SystemExit, match="2"):
        run_ros_command(arguments)


@pytest.fixture
def create_node_options(monkeypatch, capsys):
    """Evaluates the launch file on mocks, and returns the keywords of its Node action."""
    mocks = {
        "launch": MagicMock(LaunchDescription=list),
        "launch.actions": MagicMock(
            DeclareLaunchArgument=lambda name, default_value, description: (name, default_value),
            OpaqueFunction=lambda function: function,
        ),
        "launch.substitutions": MagicMock(
            LaunchConfiguration=lambda name: SimpleNamespace(perform=lambda values: values[name])
        ),
        "launch_ros.actions": MagicMock(Node=dict),
    }
    for name, mock in mocks.items():
        monkeypatch.setitem(sys.modules, name, mock)
    assert run_ros_command(["--launch-file"]) == 0
    launch_file = runpy.run_path(capsys.readouterr().out.strip())
    *defaults, create_actions = launch_file["generate_launch_description"]()
    return lambda **arguments: create_actions(dict(defaults) | arguments)[0]


def test_the_launch_file_passes_its_arguments_to_the_node(create_node_options):
    options = create_node_options(map="my site.map", points="/scan", params_file="robot.yaml")
    assert options["arguments"] == ["ros", "my site.map"]
    assert ("points", "/scan") in options["remappings"]
    assert options["parameters"] == [{"use_sim_time": False}, "robot.yaml"]
    options = create_node_options(loops="True", use_sim_time="true")
    assert options["arguments"] == ["ros", "--loops"]
    assert options["parameters"] == [{"use_sim_time": True}]
    options = create_node_options(map="a.map", radar="4d", radar_topics="/a,/b", use_lidar="false")
    assert options["parameters"] == [
        {"use_sim_time": False, "radar": "4d", "radar_topics": "/a,/b", "use_lidar": False}
    ]
    with pytest.raises(ValueError, match="radar needs map"):
        create_node_options(loops="true", radar="4d")
    with pytest.raises(ValueError, match="either map"):
        create_node_options()
