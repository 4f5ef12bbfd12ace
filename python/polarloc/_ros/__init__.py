"""The ROS 2 node of `polarloc ros`. It uses the rclpy of the user's ROS installation."""
