"""ROS messages without ROS: serialisation, topic specifications and encryption."""
