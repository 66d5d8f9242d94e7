version: 1
description: Slamtec RPLIDAR A2M8, a 2D triangulating scanner, to 12 m
type: lidar
rate: 10
# The device turns clockwise. This turns the other way, so that angle and time rise together.
horizontal: {rate_hz: 8000, min_deg: -180, max_deg: 180}
min_range: 0.15
max_range: 12
wavelength_nm: 785
detection: {range: 12, reflectivity: 0.4}
range_noise: {proportional: 0.001, quadratic: 0.0003}
noise: {range: {stddev: 0.001}}
quantization: {range: 0.00025}
latency: {mean: 0.005, jitter: 0.001}
calibration: {revision: nominal}
environment: {rain: carbonneau, fog: kim}
sources:
  rate, horizontal, max_range: Slamtec's A2M8 data sheet
  noise, range_noise: Estimate, within the 1 % of the distance that Slamtec gives for the A1M8
  min_range, wavelength_nm, detection, quantization, latency, calibration: >
    Estimate, typical of its class
  environment: Models from the literature, not fitted to this device; see docs/weather.md
