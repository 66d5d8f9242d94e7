# The topics, frames and QoS of robot_localization's stock example of two filters and a GNSS fix.
#
#   bm-sensors run config/robot_localization.yaml
#   ros2 launch robot_localization dual_ekf_navsat_example.launch.py
#
# Set use_sim_time on its three nodes, and navsat_transform's yaw_offset and
# magnetic_declination_radians to 0: this IMU reads zero yaw when it faces true east.
#
# Out: /odometry/wheel, /imu/data, /gps/fix, /clock, and tf from base_link down. In: /cmd_vel.
# The filters supply map -> odom and odom -> base_link.
version: 1
georeference: {latitude_deg: 47.4, longitude_deg: 8.5, altitude: 450}

entities:
  robot:
    urdf: nav2/rover.urdf.xacro
    xacro_args: {footprint: false}
    import_sensors: true
    pose: {xyz: [0, 0, 0.05]}
    motion:
      cmd_vel: {timeout: 0.5}  # s; its Gazebo plug-in would keep to the last command
      odometry: {topic: odometry/wheel, radius: 0.0503, separation: 0.343}
    tf: {odometry: false}
  ground: {shape: {box: [200, 200, 0.1]}, pose: {xyz: [0, 0, -0.05]}}

sensors:  # every value that a filter fuses has noise, so that its covariance is not zero
  scan: null
  imu: {topic: imu/data, noise: {orientation: {stddev: 0.01}}}
  wheels: {counts_per_revolution: 4096}
  gps:
    type: gnss
    parent: robot/gps_link
    frame: gps_link
    topic: gps/fix
    rate: 5
    noise:
      horizontal: {stddev: 0.3, drift: {steady_stddev: 1.0, correlation_time: 120}}
      vertical: {stddev: 0.5, drift: {steady_stddev: 2.0, correlation_time: 120}}
