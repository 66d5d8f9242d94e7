# One sensor of each type that release 0ddc204 has, and something for each to measure.
version: 1
duration: 0.2
step: 0.05
georeference: {latitude_deg: 48.1, longitude_deg: 11.6, date: 2026-06-01}
gases: {co2: {}}
light_handlers: {beacon: {}}
signature_domains:
  acoustic:
    propagator: weather
    terrain_blocks: true
    objects_block: false
    rain_db_km: 1
    rain_exponent: 0.6
    fog_factor: 0
entities:
  robot:
    shape: {box: [0.4, 0.4, 0.1]}
    pose: {xyz: [0, 0, 0.5]}
    motion: {type: drive, wheels: {radius: 0.05, separation: 0.3}}
    clock: {drift_ppm: 10}
    battery: {capacity_ah: 1, voltage: [[0, 10], [1, 13]], loads: {computer: {power: 2}}}
  crate:
    shape: {box: [1, 1, 1]}
    pose: {xyz: [3, 0, 0.5]}
    class: crate
    states: {engine_on: false}
    signatures:
      acoustic:
        base: 1
        modifiers:
          - {when: state, name: engine_on, multiply: 4}
          - {when: moving, threshold: 0.1, multiply: 3}
          - {when: stationary, multiply: 1}
          - {when: speed, min: 1, max: 2, multiply: 5}
    light_emitters:
      lamp: {handler: beacon, intensity: 1, pose: {xyz: [-0.6, 0, 0]}, codings: {blink: true}}
  drone:
    shape: {box: [0.2, 0.2, 0.2]}
    mass: 1
    pose: {xyz: [0, 5, 5]}
    motion: {type: dynamics}
  payload: {parent: drone, shape: {sphere: 0.05}, mass: 0.1}
sensors:
  imu: {type: imu, parent: robot, rate: 20, orientation: true}
  encoder: {type: encoder, parent: robot, rate: 10}
  joint_state: {type: joint_state, parent: robot, rate: 10}
  scan: {type: lidar, parent: robot, rate: 10, horizontal: {samples: 8, min_deg: -10, max_deg: 10}}
  lidar:
    type: lidar
    parent: robot
    rate: 10
    horizontal: {samples: 8, min_deg: -10, max_deg: 10}
    vertical: {samples: 2, min_deg: -5, max_deg: 5}
  range: {type: range, parent: robot, rate: 10}
  camera:
    type: camera
    parent: robot
    rate: 10
    width: 16
    height: 12
    outputs: [color, depth]
    stereo: {baseline: 0.1}
    ground_truth: [depth, semantic, instance, boxes_2d, boxes_3d, poses]
  radar: {type: radar, parent: robot, rate: 10}
  sonar: {type: sonar, parent: robot, rate: 10}
  contact: {type: contact, parent: robot, rate: 10}
  force_torque: {type: force_torque, parent: payload, rate: 10}
  tactile:
    type: tactile
    parent: drone
    pose: {xyz: [0, 0, 0.1]}
    rate: 10
    size: [0.1, 0.1]
    columns: 2
    rows: 3
  gnss: {type: gnss, parent: robot, rate: 10}
  magnetometer: {type: magnetometer, parent: robot, rate: 10}
  temperature: {type: temperature, parent: robot, rate: 10}
  pressure: {type: pressure, parent: robot, rate: 10}
  humidity: {type: humidity, parent: robot, rate: 10}
  gas: {type: gas, gas: co2, parent: robot, rate: 10}
  battery: {type: battery, parent: robot, rate: 10}
  power: {type: power, load: computer, parent: robot, rate: 10}
  signature:
    type: signature
    parent: robot
    rate: 10
    domain: acoustic
    emitter: {name: radar, beams: {search: {frequency_hz: 9.4e9, power_dbm: 70}}}
  proximity: {type: proximity, parent: robot, rate: 10, max_range: 20}
  trigger: {type: trigger, parent: robot, rate: 10, volume: {sphere: 10}}
  line_of_sight: {type: line_of_sight, parent: robot, rate: 10, input: proximity}
  light_detector: {type: light_detector, parent: robot, rate: 10, handler: beacon, codings: [blink]}
  radio: {type: radio, parent: robot, band_hz: [400e6, 402e6]}
  beacon: {type: radio, parent: crate, band_hz: [400e6, 402e6], beacon_rate: 10}
