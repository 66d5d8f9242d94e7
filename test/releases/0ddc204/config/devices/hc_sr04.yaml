version: 1
description: HC-SR04, a 40 kHz ultrasonic ranger with no temperature compensation
type: sonar
rate: 16
frequency_hz: 40000
fov_deg: 15
min_range: 0.02
max_range: 4
detection: {range: 5}
speed_of_sound: 344.83                 # 58 µs a centimetre
calibration: {revision: data-sheet}
noise: {range: {stddev: 0.0015}}
quantization: {range: 0.003}
latency: {mean: 0.025}
sources:
  rate, frequency_hz, min_range, max_range, speed_of_sound, quantization: >
    The HC-SR04 data sheet as distributed by SparkFun: a cycle of over 60 ms, 2 cm to 4 m,
    µs / 58 for centimetres, and 3 mm
  fov_deg: The same sheet's measuring angle, taken as the full angle at half power
  detection: Estimate, from the 4.5 to 5 m that other vendors give
  latency: Estimate, the time of flight at the longest range
  noise, calibration: Estimate, typical of its class
