# The topics, frames and QoS that Nav2 and slam_toolbox expect with their stock parameters.
#
#   bm-sensors run config/nav2.yaml
#   ros2 launch nav2_bringup bringup_launch.py slam:=True use_sim_time:=True
#
# Out: /scan, /odom, /imu, /joint_states, /robot_description, /clock, and tf from odom down.
# In: /cmd_vel, of the type that Nav2 sends in the ROS distribution in use.
# slam_toolbox supplies map -> odom. Leave truth sealed, or odom would have a second parent.
version: 1

entities:
  robot:
    urdf: nav2/rover.urdf.xacro
    import_sensors: true
    pose: {xyz: [-8.8, 2, 0]}
    motion:
      odometry: {radius: 0.0503, separation: 0.343}  # what it believes, so SLAM has drift to mend
  house: {sdf: demo/house.sdf.xacro}
  furniture: {sdf: demo/furniture.sdf.xacro}
  fence: {sdf: demo/fence.sdf.xacro}
  ground: {shape: {box: [60, 50, 0.1]}, pose: {xyz: [1, 0, -0.05]}}

sensors:  # these add to the imported sensors of the same names
  scan: {latency: {mean: 0.005}}
  imu: {noise: {orientation: {stddev: 0.01}}}
  wheels: {counts_per_revolution: 4096}
