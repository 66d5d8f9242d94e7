# A robot must cross a warehouse whose aisle is partly blocked. A controller of yours drives it.
#
#   python examples/cross_warehouse.py --goal 16 0 &
#   bm-sensors run config/warehouse.yaml --lockstep /scan --record out
#   bm-sensors evaluate out
version: 1
seed: 1
duration: 17
step: 0.02

entities:
  robot:
    urdf: demo/robot.urdf.xacro
    class: robot
    pose: {xyz: [-8, 0, 0]}
    motion:
      type: drive
      wheels: {left: left_wheel_joint, right: right_wheel_joint, radius: 0.08, separation: 0.42}
      odometry: {radius: 0.0803, separation: 0.424}  # what it believes, so /odom drifts
      max_acceleration: 1.5
      max_speed: 1.5
  hall: {sdf: warehouse/hall.sdf.xacro, material: {reflectivity: 0.5}}
  floor:
    shape: {box: [20, 12, 0.1]}
    pose: {xyz: [0, 0, -0.05]}
    material: {color: [0.62, 0.63, 0.65]}
    layer: ground
    class: floor

# What a sensor's `ground_truth` calls the hall's parts. `bm-sensors labels` lists the result.
labels:
  classes:
    hall/walls/*: wall
    hall/rack_*: shelf
    hall/rack_*/*_low: box
    hall/rack_*/*_high: box
    hall/pallet/boards: pallet
    hall/pallet/load: box
    hall/drums/*: barrel
    hall/crate: crate

sensors:
  wheels:
    type: encoder
    parent: robot
    counts_per_revolution: 4096
    rate: 25
    noise: {position: {stddev: 3e-4}}
    latency: {mean: 0.004, jitter: 0.001}
  scan:
    type: lidar
    parent: robot/scan_link
    frame: scan_link
    rate: 10
    horizontal: {samples: 271, min_deg: -135, max_deg: 135}
    min_range: 0.05
    max_range: 12
    noise: {range: {stddev: 0.012}}
    latency: {mean: 0.01, jitter: 0.002}
    dropout: {measurement: {probability: 0.005}}

evaluate:
  robot:
    no_contact: true
    goal: {position: [8, 0], radius: 0.4, by: 16, stay: true}
    estimates: {topic: /odom, max_error: 0.3}
