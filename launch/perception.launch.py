"""ros2 launch spino_ros perception.launch.py image:=/camera/image_raw rviz:=true"""

import os

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from spino_ros.ros.tools import launching


def nodes(context):
    given = context.launch_configurations
    parameters = launching.parameters(given)
    return [
        # First: if rviz2 is missing, launch ends and leaves an earlier process running.
        Node(
            package="rviz2",
            executable="rviz2",
            condition=IfCondition(given["rviz"]),
            namespace=given["namespace"],
            parameters=[launching.clock(given)],
            arguments=launching.rviz_arguments(given),
            remappings=launching.rviz_remappings(given),
            additional_env=launching.dds_environment(os.environ),
        ),
        Node(
            package="spino_ros",
            executable="perception_node",
            name="spino",
            # Never None: arguments would go under `/**`, and lose to a file that names the node.
            namespace=given["namespace"],
            output="screen",
            parameters=[
                launching.params_file(given),
                {
                    name: ParameterValue(value, value_type=type(value))
                    for name, value in parameters.items()
                },
            ],
        ),
        Node(
            package="spino_ros",
            executable="source_player",
            condition=IfCondition(str(bool(given["source"]))),
            namespace=given["namespace"],
            output="screen",
            arguments=launching.player_arguments(given),
        ),
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in launching.ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
