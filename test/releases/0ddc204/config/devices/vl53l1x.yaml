version: 1
description: ST VL53L1X, an infrared time-of-flight ranger with a 27° field, to 4 m
type: range
rate: 30
radiation: infrared
fov_deg: 27
min_range: 0.04
max_range: 4
wavelength_nm: 940
detection: {range: 3.4, reflectivity: 0.5}
range_noise: {at_threshold: 0.015}
noise: {range: {stddev: 0.002}}
quantization: {range: 0.001}
latency: {mean: 0.018, jitter: 0.0005}
calibration: {revision: nominal}
environment: {rain: carbonneau, fog: kim}
sources:
  radiation, fov_deg, max_range, wavelength_nm: ST's data sheet, DocID031281
  rate: ST's data sheet, DocID031281, allows up to 50 Hz
  min_range: ST's figure, as quoted by a third party
  latency: Estimate, half of a timing budget of 33 ms and the bus
  detection, range_noise, noise, quantization, calibration: Estimate, for a dim room
  environment: Models from the literature, not fitted to this device; see docs/weather.md
