# A vehicle heads north at 1 m/s and rises at 0.5 m/s, until its DVL loses the sea bed after 7.3 s.
version: 1
duration: 10

entities:
  sea_bed:
    shape: {box: [100, 100, 1]}
    pose: {xyz: [0, 0, -20.5]}
  auv:
    shape: {box: [1.5, 0.3, 0.3]}
    pose: {xyz: [0, 0, -14.8], rpy: [0, 0, 1.5707963267948966]}
    motion: {type: constant, velocity: [1, 0, 0.5]}  # along its own axes

sensors:
  dvl:
    type: dvl
    parent: auv
    pose: {xyz: [0, 0, -0.2]}
    rate: 5
    max_range: 10
    # Every sensor type has these keys, and the plug-in has no code for them.
    noise: {velocity: {stddev: 0.005}}
    latency: {mean: 0.05}
    dropout: {probability: 0.02}
