"""All that needs ROS 2. No other package imports rclpy."""
