# A robot drives onto its charging dock. The dock's infrared beacon has a left and a right lobe with
# different codings: the robot reads only `left` at first, and both alike once it is on the centre
# line. A cat crosses and cuts the beams. A reflective proximity sensor sees the cat, then the dock.
#
#   bm-sensors record config/docking.yaml -o out/docking --ideal && bm-sensors report out/docking
#   ros2 launch bm_sensors sim.launch.py scenario:=config/docking.yaml truth:=open rviz:=true
#
# The path is scripted, as a homing controller would steer it. Emitters and detectors face along
# their -z axis, so a pitch of -90° turns them to +x.
version: 1
seed: 1
duration: 16
step: 0.05

light_handlers:  # different modulations, so neither detector sees the other's light
  beacon: {ignore_threshold: 1e-4, ray_threshold: 0.01}
  proximity: {reflections: true, reflection_rays: 64, ray_threshold: 0.01}

entities:
  dock:
    shape: {box: [0.1, 0.3, 0.16]}
    pose: {xyz: [-0.05, 0, 0.08]}
    material: {reflectivity: 0.8, color: [0.25, 0.25, 0.3]}
    light_emitters:  # left and right as the dock faces, along +x
      left_lobe:
        handler: beacon
        intensity: 1
        pose: {xyz: [0.05, 0, 0], rpy_deg: [0, -90, 20]}
        curve_deg: &lobe [[0, 1], [20, 0.6], [35, 0]]
        codings: {left: true}
      right_lobe:
        handler: beacon
        intensity: 1
        pose: {xyz: [0.05, 0, 0], rpy_deg: [0, -90, -20]}
        curve_deg: *lobe
        codings: {right: true}
      lamp:  # comes on once the robot has arrived
        handler: beacon
        intensity: 0.1
        pose: {xyz: [0.05, 0, 0.04], rpy_deg: [0, -90, 0]}
        codings: {charging: [[14.5, true]]}

  robot:
    shape: {cylinder: [0.16, 0.09]}
    pose: {xyz: [0, 0, 0.055]}
    material: {color: [0.1, 0.45, 0.85]}
    motion:
      type: waypoints
      points:
        - {t: 0, xyz: [1.8, 0.7, 0], rpy_deg: [0, 0, 225]}
        - {t: 3.5, xyz: [1.45, 0.27, 0], rpy_deg: [0, 0, 225]}
        - {t: 7, xyz: [0.95, 0, 0], rpy_deg: [0, 0, 180]}
        - {t: 10, xyz: [0.95, 0, 0], rpy_deg: [0, 0, 180]}  # waits for the cat
        - {t: 14, xyz: [0.24, 0, 0], rpy_deg: [0, 0, 180]}
    light_emitters:
      probe:
        handler: proximity
        intensity: 1
        pose: {xyz: [0.16, 0.01, 0], rpy_deg: [0, -90, 0]}
        curve_deg: [[0, 1], [15, 0]]

  cat:
    shape: {box: [0.4, 0.13, 0.22]}
    pose: {xyz: [0.55, -0.65, 0.11], rpy_deg: [0, 0, 90]}
    material: {reflectivity: 0.5, color: [0.9, 0.55, 0.2]}
    motion:
      type: waypoints
      points: [{t: 5, xyz: [0, 0, 0]}, {t: 12, xyz: [1.3, 0, 0]}]

  wall:
    shape: {box: [0.05, 2, 0.4]}
    pose: {xyz: [-0.125, 0, 0.2]}
    material: {color: [0.85, 0.85, 0.8]}
  floor:
    shape: {box: [2.4, 2, 0.02]}
    pose: {xyz: [1.05, 0, -0.01]}
    material: {reflectivity: 0.1, color: [0.9, 0.82, 0.68]}

sensors:
  homing:
    type: light_detector
    parent: robot
    pose: {xyz: [0.16, 0, 0.025], rpy_deg: [0, -90, 0]}
    rate: 20
    handler: beacon
    codings: [left, right, charging]
    noise: {intensity: {stddev: 0.002}}
  # It faces the same way as the probe beside it, so it reads only what comes back.
  proximity:
    type: light_detector
    parent: robot
    pose: {xyz: [0.16, -0.01, 0], rpy_deg: [0, -90, 0]}
    rate: 20
    handler: proximity
    curve_deg: [[0, 1], [40, 0]]
