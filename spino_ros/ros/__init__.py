"""The ROS 2 node. No other layer imports rclpy."""
