# No sensor may be better than a real one.
version: 1
mandatory: [truth, sampling, calibration, noise, saturation, latency, delivery]
