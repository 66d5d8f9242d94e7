# Two robots that each run a Nav2 of their own.
#
#   ros2 launch bm_sensors nav2.launch.py scenario:=config/nav2_pair.yaml
#
# Each has its topics and its tf under its name, such as /robot1/scan and /robot1/tf.
version: 1
tf_trees: per_robot

entities:
  robot1: &rover
    urdf: nav2/rover.urdf.xacro
    import_sensors: true
    pose: {xyz: [-8, 2, 0]}
    motion:
      cmd_vel: {timeout: 0.5}
      wheels: {radius_multipliers: [1.003, 0.997]}
      controller: {radius_multipliers: [1, 1]}
  robot2:
    <<: *rover
    pose: {xyz: [-2, -1, 0], rpy_deg: [0, 0, 180]}
  house: {sdf: demo/house.sdf.xacro}
  furniture: {sdf: demo/furniture.sdf.xacro}
  ground: {shape: {box: [20, 20, 0.1]}, pose: {xyz: [-5, 0, -0.05]}}

mission:
  robot1: {goals: [{position: [-2, 0.5], yaw_deg: 0}]}
  robot2: {goals: [{position: [-6.5, -1], yaw_deg: 180}]}
evaluate:
  robot1: &limits
    no_contact: true
    estimates: {frame: map, align: world, planar: true, max_error: 0.5}
  robot2: *limits
