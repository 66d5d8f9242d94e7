# A rover's clock drifts until a satellite passes overhead. While the rover is in the beacon's cone,
# from 17 s to 43 s, each packet sets the clock. Afterwards it drifts again, and 10 s later it
# no longer counts as synchronised.
#
#   bm-sensors record config/satellite.yaml -o out/satellite --ideal && bm-sensors report out/satellite
#   ros2 launch bm_sensors sim.launch.py scenario:=config/satellite.yaml truth:=open rviz:=true
#
# The narrow cone keeps the pass short, so a straight line will do for the orbit.
version: 1
seed: 1
duration: 70
step: 0.1

entities:
  rover:
    shape: {box: [2, 1.4, 0.8]}
    pose: {xyz: [-15, -6, 0.4]}
    material: {color: [0.1, 0.45, 0.85]}
    motion: {type: constant, velocity: [0.5, 0, 0], angular_velocity: [0, 0, 0.012]}
    clock:  # a cold quartz crystal
      offset: 0.002
      drift_ppm: 80
      random_walk: 5e-6
      sync: {radio: receiver, timeout: 10}
  satellite:
    shape: {box: [2, 8, 1]}
    pose: {xyz: [-228000, 20000, 400000]}
    material: {color: [0.9, 0.75, 0.2]}
    motion: {type: constant, velocity: [7600, 0, 0]}
    clock: {stratum: 0}

  lander:
    shape: {cylinder: [1.5, 2.5]}
    pose: {xyz: [-18, -2, 1.25]}
    material: {color: [0.85, 0.85, 0.8]}
  boulder:
    shape: {sphere: 2}
    pose: {xyz: [2, 3, 0.5]}
    material: {color: [0.5, 0.4, 0.35]}
  plain:
    shape: {box: [80, 50, 0.2]}
    pose: {xyz: [0, 0, -0.1]}
    material: {color: [0.8, 0.62, 0.48]}

sensors:
  # A radio's cone is about its +x axis, so these are pitched to face down and up.
  beacon:
    type: radio
    parent: satellite
    pose: {rpy_deg: [0, 90, 0]}
    band_hz: [400e6, 402e6]
    fov_deg: 30
    tx_power_dbm: 30
    beacon_rate: 1
  receiver:
    type: radio
    parent: rover
    pose: {xyz: [0, 0, 0.5], rpy_deg: [0, -90, 0]}
    band_hz: [400e6, 402e6]
    fov_deg: 160
    noise_floor_dbm: -115
    noise: {power: {stddev: 0.05}}
    latency: {mean: 0.02, jitter: 0.004}
  # Stamped by the rover's clock, as all of its sensors are.
  imu:
    type: imu
    parent: rover
    rate: 10
    noise: {gyro: {density: 2.5e-4}, accel: {density: 2e-3}}
    latency: {mean: 0.002}
