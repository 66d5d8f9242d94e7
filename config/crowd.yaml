# A robot crosses the warehouse among 20 people and some boxes, which each seed places anew.
#
#   bm-sensors record config/crowd.yaml -o out
#   bm-sensors evaluate out
#
# It follows fixed commands, and the people give way. To test a controller of your own, add
# `--set entities.robot.motion.commands=null --set crowd.avoid_robots=false` to `bm-sensors run`.
version: 1
seed: 1
duration: 22
step: 0.02

entities:
  robot:
    urdf: demo/robot.urdf.xacro
    class: robot
    pose: {xyz: [-8, 1.7, 0]}
    motion:
      type: drive
      wheels: {left: left_wheel_joint, right: right_wheel_joint, radius: 0.08, separation: 0.42}
      max_acceleration: 1.5
      commands:
        - {t: 0, linear: 0.8}
        - {t: 20, linear: 0}
  hall: {sdf: warehouse/hall.sdf.xacro, material: {reflectivity: 0.5}}
  floor:
    shape: {box: [20, 12, 0.1]}
    pose: {xyz: [0, 0, -0.05]}
    material: {color: [0.62, 0.63, 0.65]}
    class: floor

crowd:
  count: 20

scatter:
  box:
    count: 6
    area: [[-10, -6], [10, 1]]  # clear of the robot's lane
    entity: {shape: {box: [0.5, 0.4, 0.4]}, class: box, material: {color: [0.76, 0.58, 0.36]}}

sensors:
  wheels: {type: encoder, parent: robot, counts_per_revolution: 4096, rate: 25}
  scan:
    type: lidar
    parent: robot/scan_link
    frame: scan_link
    rate: 10
    horizontal: {samples: 1081, min_deg: -135, max_deg: 135}
    min_range: 0.05
    max_range: 20
    noise: {range: {stddev: 0.012}}
  camera:
    type: camera
    parent: robot
    pose: {xyz: [0.25, 0, 0.6]}
    rate: 1
    width: 480
    height: 320
    hfov_deg: 90
    shadows: true
    ground_truth: [boxes_2d]

evaluate:
  robot:
    no_contact: true
    min_clearance: {person: 0.2, box: 0.3}
    goal: {position: [8, 1.7], radius: 0.4, by: 21, stay: true}
