"""The `imu` type: an accelerometer and a gyro."""
