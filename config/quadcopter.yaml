# A quadcopter takes off, flies a square of 4 m around a mast in a rising wind, and lands.
#
#   bm-sensors record config/quadcopter.yaml -o out/quadcopter && bm-sensors report out/quadcopter
#
# To fly it yourself on /cmd_vel, where linear.z climbs:
#
#   bm-sensors run config/quadcopter.yaml --set entities.drone.motion.commands=null --set duration=null
version: 1
seed: 1
duration: 15
georeference: {latitude_deg: 47.4, longitude_deg: 8.55, altitude: 450}
environment:
  wind_east: [[3, 0], [6, 4]]

entities:
  ground:
    shape: {box: [40, 40, 0.2]}
    pose: {xyz: [0, 0, -0.1]}
    material: {color: [0.4, 0.55, 0.3]}
  mast:
    shape: {box: [0.6, 0.6, 6]}
    pose: {xyz: [2, 2, 3]}
  drone:
    sdf: quadcopter/quadcopter.sdf.xacro
    import_sensors: true  # its motor plug-ins become the rotors
    motion:
      type: multirotor
      commands:
        - {t: 0.5, vertical: 1}
        - {t: 2.5, linear: 2}
        - {t: 4.5, lateral: 2}
        - {t: 6.5, linear: -2}
        - {t: 8.5, lateral: -2}
        - {t: 10.5}
        - {t: 11.5, vertical: -0.8}
    battery:
      capacity_ah: 5
      voltage: [[0, 13.2], [0.2, 14.8], [1, 16.8]]
      resistance: 0.03
      loads: {motors: {follows: thrust, rotor_area: 0.2, efficiency: 0.45}}

sensors:
  imu: {device: bmi088, parent: drone, pose: {xyz: [0, 0, 0.13]}}
  gps: {device: zed_f9p, parent: drone, pose: {xyz: [-0.05, 0, 0.17]}}
  scan: {device: rplidar_a2, parent: drone, pose: {xyz: [0, 0, 0.2]}}
  baro: {type: pressure, parent: drone, rate: 25, noise: {pressure: {stddev: 1.5}}}
  rotors: {type: joint_state, parent: drone, rate: 50}
  battery: {type: battery, parent: drone, rate: 5}

evaluate:
  drone:
    no_contact: true
    may_touch: [ground]
