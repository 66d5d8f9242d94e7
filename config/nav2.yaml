# The topics, frames and QoS that Nav2 and slam_toolbox expect with their stock parameters.
#
#   ros2 launch bm_sensors nav2.launch.py               # with Nav2, AMCL and rviz
#   ros2 launch bm_sensors nav2.launch.py slam:=true    # with slam_toolbox in place of AMCL
#
# Out: /scan, /odom, /imu, /joint_states, /robot_description, /clock, and tf from odom down.
# In: /cmd_vel, of the type that Nav2 sends in the ROS distribution in use.
# AMCL or slam_toolbox supplies map -> odom.
version: 1

entities:
  robot:
    urdf: nav2/rover.urdf.xacro
    import_sensors: true
    pose: {xyz: [-8.8, 2, 0]}
    motion:
      cmd_vel: {timeout: 0.5}  # s; its Gazebo plug-in would keep to the last command
      # Odometry drifts by about 1° a metre, so that SLAM has something to mend.
      wheels: {radius_multipliers: [1.003, 0.997]}  # unequal tyres
      controller: {radius_multipliers: [1, 1]}      # which it takes for equal
      slip: {}
      odometry: {radius: 0.0505, separation: 0.347}  # what it believes
  house: {sdf: demo/house.sdf.xacro}
  furniture: {sdf: demo/furniture.sdf.xacro}
  fence: {sdf: demo/fence.sdf.xacro}
  ground: {shape: {box: [60, 50, 0.1]}, pose: {xyz: [1, 0, -0.05]}}

crowd: {count: 3, area: [[-5.6, -3.8], [-0.3, 3.8]], speed: [0.6, 1.0]}  # in the living room

sensors:  # these add to the imported sensors of the same names
  scan: {latency: {mean: 0.005}}
  imu: {noise: {orientation: {stddev: 0.01}}}
  wheels: {counts_per_revolution: 4096}

# For `bm-sensors test`: out of the study, and through the people in the living room.
mission:
  robot:
    goals:
      - {position: [-2, 0.3], yaw_deg: 0}
evaluate:
  robot:
    no_contact: true
    estimates: {frame: map, align: world, planar: true, max_error: 0.5, max_angle_deg: 10}
