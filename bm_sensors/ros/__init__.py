"""The live nodes. Nothing outside this folder imports rclpy."""
