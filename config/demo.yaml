# A robot leaves a furnished house, circles the yard, nudges a crate and backs off.
#
#   bm-sensors record -o out/demo && bm-sensors report out/demo
#   bm-sensors run --set entities.robot.motion.commands=null     drive it yourself, on /cmd_vel
#
# Units are SI, and radians unless a key ends in _deg. Each sensor's figures are typical of the
# class of device named above it; they are not one product's data sheet.
version: 1
seed: 1
duration: 40
fidelity: realistic  # refuses a sensor that lacks calibration, noise, saturation or latency
georeference: {latitude_deg: 47.4, longitude_deg: 8.5, altitude: 450}

entities:
  robot:
    urdf: demo/robot.urdf.xacro
    pose: {xyz: [-8.8, 2, 0]}
    motion:
      type: drive
      wheels: {left: left_wheel_joint, right: right_wheel_joint, radius: 0.08, separation: 0.42}
      odometry: {radius: 0.0806, separation: 0.428}  # what it believes, so /odom drifts
      max_acceleration: 1.0
      max_speed: 1.5
      commands:  # each is held until the next
        - {t: 1, linear: 0.8}                      # out of the office
        - {t: 6.9, linear: 0.8, angular: -0.8}     # across the living room
        - {t: 8.78, linear: 0.8, angular: 0.8}
        - {t: 10.828, linear: 1.0}                 # through the front door
        - {t: 15.45, linear: 1.0, angular: -0.667}
        - {t: 17.26, linear: 1.0, angular: 0.333}  # round the flower bed
        - {t: 30.5, linear: 1.0}
        - {t: 32.3, linear: 0.2}                   # creep into the crate
        - {t: 36, linear: -0.4}                    # back off
        - {t: 38, angular: 1.0}
        - {t: 39.5}

  person:
    sdf: demo/person.sdf.xacro
    material: {reflectivity: 0.3}
    motion:
      type: waypoints
      loop: true
      points:
        - {t: 0, xyz: [7, 4.6, 0]}
        - {t: 3, xyz: [10, 5.3, 0], rpy_deg: [0, 0, 90]}
        - {t: 6, xyz: [7, 6, 0], rpy_deg: [0, 0, 180]}
        - {t: 9, xyz: [4, 5.3, 0], rpy_deg: [0, 0, 270]}
        - {t: 12, xyz: [7, 4.6, 0], rpy_deg: [0, 0, 360]}

  house: {sdf: demo/house.sdf.xacro, material: {reflectivity: 0.7}}
  roof:
    shape: {box: [10.6, 8.6, 0.2]}
    pose: {xyz: [-5, 0, 2.7]}
    material: {reflectivity: 0.8, color: [0.55, 0.27, 0.22]}
  furniture: {sdf: demo/furniture.sdf.xacro, material: {reflectivity: 0.45}}
  sofa:
    sdf: demo/sofa.sdf.xacro
    pose: {xyz: [-2.8, -3.3, 0], rpy_deg: [0, 0, 90]}
    material: {reflectivity: 0.15}
  garden: {sdf: demo/garden.sdf.xacro, material: {reflectivity: 0.4}}
  fence: {sdf: demo/fence.sdf.xacro, material: {reflectivity: 0.85}}
  car:
    sdf: demo/car.sdf.xacro
    pose: {xyz: [5, -5.5, 0], rpy_deg: [0, 0, 180]}
    material: {reflectivity: 0.25}
  crate:
    shape: {box: [0.6, 0.8, 0.6]}
    pose: {xyz: [3.3, 3, 0.3]}
    material: {reflectivity: 0.55, color: [0.8, 0.6, 0.3]}

  floor:
    shape: {box: [10, 8, 0.1]}
    pose: {xyz: [-5, 0, -0.05]}
    material: {reflectivity: 0.35, color: [0.9, 0.82, 0.68]}
    layer: ground
  paving: {sdf: demo/paving.sdf.xacro, material: {reflectivity: 0.3}, layer: ground}
  lawn:
    shape: {box: [60, 50, 0.1]}
    pose: {xyz: [1, 0, -0.07]}
    material: {reflectivity: 0.45, color: [0.6, 0.74, 0.48]}
    layer: ground

sensors:
  # A consumer MEMS IMU.
  imu:
    type: imu
    parent: robot/imu_link
    frame: imu_link
    rate: 200
    calibration:
      revision: bench-1
      bias: {gyro: [0.002, -0.001, 0.0015], accel: [0.04, -0.03, 0.06]}
      scale: {gyro: 1.003, accel: 0.998}
      misalignment: {rpy_deg: [0.2, -0.1, 0.3]}
    noise:
      gyro: {density: 2.5e-4, random_walk: 2e-5}
      accel: {density: 2e-3, drift: {steady_stddev: 0.005, correlation_time: 100}}
    quantization: {gyro: 5.3e-4, accel: 2.4e-3}  # 16 bits over ±1000 °/s and ±8 g
    saturation: {gyro: [-17.45, 17.45], accel: [-78.5, 78.5]}
    latency: {mean: 0.002, jitter: 0.0003}

  # Quadrature wheel encoders. They feed /odom.
  wheels:
    type: encoder
    parent: robot
    joints: [left_wheel_joint, right_wheel_joint]
    counts_per_revolution: 4096
    rate: 50
    calibration: {revision: bench-1, scale: {position: [1.0005, 0.9995]}}  # unevenly worn tyres
    noise: {position: {stddev: 3e-4}}
    saturation: {velocity: [-40, 40]}
    latency: {mean: 0.004, jitter: 0.001}

  # The motor controllers' own feedback.
  joint_states:
    type: joint_state
    parent: robot
    rate: 30
    calibration: {revision: bench-1, scale: {velocity: 1.005}}
    noise: {position: {stddev: 0.001}, velocity: {stddev: 0.05}}
    saturation: {velocity: [-40, 40]}
    latency: {mean: 0.008, jitter: 0.002}

  # A compact 270° time-of-flight scanner.
  scan:
    type: lidar
    parent: robot/scan_link
    frame: scan_link
    rate: 15
    horizontal: {samples: 811, min_deg: -135, max_deg: 135}
    min_range: 0.05
    max_range: 20
    detection: {range: 8, reflectivity: 0.1}  # dark or slanted surfaces vanish sooner
    environment: {rain: carbonneau, fog: kim}  # how bad weather acts on it, once there is some
    calibration: {revision: bench-1, bias: {range: 0.005}}
    noise: {range: {stddev: 0.012}}
    quantization: {range: 0.001}
    latency: {mean: 0.01, jitter: 0.002}
    dropout: {measurement: {probability: 0.005}}  # single rays

  # A 16-beam spinning LiDAR on Ethernet.
  points:
    type: lidar
    parent: robot/points_link
    frame: points_link
    rate: 10
    horizontal: {samples: 1024, min_deg: -180, max_deg: 180}
    vertical: {samples: 16, min_deg: -15, max_deg: 15}
    min_range: 0.4
    max_range: 100
    detection: {range: 100, reflectivity: 0.8}
    environment: {rain: carbonneau, fog: kim}
    calibration: {revision: bench-1, bias: {range: -0.004}, misalignment: {rpy_deg: [0, 0.1, 0.2]}}
    noise: {range: {stddev: 0.015}}
    quantization: {range: 0.002}
    latency: {mean: 0.015, jitter: 0.004, distribution: lognormal}

  # A hobby ultrasonic ranger.
  sonar:
    type: range
    parent: robot/sonar_link
    frame: sonar_link
    rate: 20
    fov_deg: 20
    min_range: 0.02
    max_range: 4
    layers: [default]  # not `ground`, which sound glances off
    calibration: {revision: bench-1, scale: {range: 1.01}}
    noise: {range: {stddev: 0.003}}
    quantization: {range: 0.003}
    latency: {mean: 0.025, jitter: 0.002}
    dropout: {probability: 0.02}  # whole messages

  # A bumper bar on a load cell.
  bumper:
    type: contact
    parent: robot/bumper_link
    frame: bumper_link
    rate: 50
    threshold: 3
    calibration: {revision: bench-1, scale: {force: 1.02}}
    noise: {force: {stddev: 0.2}}
    saturation: {force: [-200, 200]}
    latency: {mean: 0.003, jitter: 0.0005}

  # A receiver without corrections. The model has an open sky, so it also has a fix indoors.
  gps:
    type: gnss
    parent: robot/gps_link
    frame: gps_link
    rate: 5
    calibration: {revision: bench-1, bias: {vertical: 0.05}}
    noise:
      horizontal: {stddev: 0.1, drift: {steady_stddev: 1.0, correlation_time: 60}}
      vertical: {stddev: 0.2, drift: {steady_stddev: 2.0, correlation_time: 60}}
    latency: {mean: 0.06, jitter: 0.01}
    dropout: {probability: 0.04, burst_length: 3}
