# No sensor may be better than a real one.
version: 1
mandatory: [truth, sampling, calibration, noise, saturation, latency, delivery]
real_errors: true  # noise on each channel, no token values, and odometry that drifts
