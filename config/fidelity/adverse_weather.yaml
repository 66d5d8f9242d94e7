# As realistic, and every sensor that weather can affect must say how.
version: 1
mandatory: [truth, sampling, environment, calibration, noise, saturation, latency, delivery]
real_errors: true  # noise on each channel, no token values, and odometry that drifts
