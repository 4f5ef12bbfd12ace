"""ros2 launch "$(polarloc ros --launch-file)" map:=site.map points:=/ouster/points"""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

ARGUMENTS = {
    "map": ("", "A file from polarloc map"),
    "loops": ("false", "Publish loop closures, with no map"),
    "points": ("points", "The PointCloud2 topic"),
    "odom": ("odom", "The Odometry topic, which is optional"),
    "radar": ("", "The kind of radar: scanning, 4d or chip"),
    "radar_topics": ("", "The radar's topic, or several separated by commas; by default radar"),
    "use_lidar": ("true", "Clear it to use radar alone"),
    "namespace": ("", "The node's namespace"),
    "params_file": ("", "A YAML file of parameters"),
    "use_sim_time": ("false", "Use the time on /clock"),
}


def create_actions(context: LaunchContext) -> list[Node]:
    values = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    is_loops, use_sim_time, use_lidar = (
        values[name].lower() in ("true", "1") for name in ("loops", "use_sim_time", "use_lidar")
    )
    if is_loops == bool(values["map"]):
        raise ValueError("give either map:=FILE or loops:=true")
    if is_loops and values["radar"]:
        raise ValueError("radar needs map:=FILE; loop closures are for LiDAR")
    parameters: dict[str, object] = {"use_sim_time": use_sim_time}
    parameters |= {name: values[name] for name in ("radar", "radar_topics") if values[name]}
    if not use_lidar:
        parameters["use_lidar"] = False
    node = Node(
        executable="polarloc",
        arguments=["ros", "--loops" if is_loops else values["map"]],
        namespace=values["namespace"] or None,
        parameters=[parameters, *filter(None, [values["params_file"]])],
        remappings=[(topic, values[topic]) for topic in ("points", "odom")],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_actions)])
