# An outpost watches two vehicles in four domains. They pass behind a ridge, which hides them from
# all but the microphone. A cloudburst then takes the truck from the camera, and at 40 s it stops
# its engine, which silences and cools it. The scout crosses the perimeter and passes behind a barn.
#
#   bm-sensors record config/patrol.yaml -o out/patrol --ideal && bm-sensors report out/patrol
#   ros2 launch bm_sensors sim.launch.py scenario:=config/patrol.yaml truth:=open rviz:=true
#
# A signature of 1 is just detected at 1 km. The figures are invented for the story.
version: 1
seed: 1
duration: 50
step: 0.1

environment:
  rain_mm_h: [[30, 0], [36, 100]]

signature_domains:  # radar and infrared are as shipped
  visual: {propagator: weather, line_of_sight: true}
  acoustic: {propagator: standard}  # nothing blocks it: sound bends round the ridge

entities:
  scout:
    shape: {box: [5, 2.2, 2]}
    material: {color: [0.1, 0.45, 0.85]}
    layer: vehicles
    pose: {xyz: [0, 0, 1]}
    motion:
      type: waypoints
      points:
        - {t: 0, xyz: [-260, 260, 0]}
        - {t: 10, xyz: [-140, 275, 0]}
        - {t: 20, xyz: [50, 280, 0]}
        - {t: 30, xyz: [205, 190, 0], rpy_deg: [0, 0, -70]}
        - {t: 40, xyz: [150, 55, 0], rpy_deg: [0, 0, -145]}
        - {t: 50, xyz: [60, 10, 0], rpy_deg: [0, 0, -160]}
    signatures:
      visual: {base: 0.5, modifiers: [{when: moving, multiply: 1.5}]}
      radar: {base: 0.8}
      infrared: {base: 0.6}
      acoustic: {base: 0.15, rules: patrol/vehicle_noise.yaml}
  truck:
    shape: {box: [9, 2.6, 3.4]}
    material: {color: [0.9, 0.45, 0.05]}
    layer: vehicles
    pose: {xyz: [0, 0, 1.7]}
    motion:
      type: waypoints
      points:
        - {t: 0, xyz: [-300, 310, 0]}
        - {t: 10, xyz: [-190, 320, 0]}
        - {t: 24, xyz: [80, 325, 0]}
        - {t: 34, xyz: [190, 320, 0]}
    states: {engine_off: [[40, true]]}
    signatures:
      visual: {base: 1, modifiers: [{when: moving, multiply: 1.5}]}
      radar: {base: 2}
      infrared: {base: 1.2, modifiers: [{when: state, name: engine_off, multiply: 0.4}]}
      acoustic: {base: 0.45, rules: patrol/vehicle_noise.yaml}

  outpost:
    shape: {cylinder: [4, 12]}
    pose: {xyz: [0, 0, 6]}
    material: {color: [0.85, 0.85, 0.8]}
  # Fixed and without a signature, so these block as terrain.
  ridge:
    shape: {box: [130, 40, 30]}
    pose: {xyz: [-5, 180, 15]}
    material: {color: [0.55, 0.45, 0.32]}
  barn:
    shape: {box: [8, 6, 9]}
    pose: {xyz: [70, 28, 4.5]}
    material: {color: [0.65, 0.25, 0.2]}
  plain:
    shape: {box: [900, 700, 1]}
    pose: {xyz: [-30, 160, -0.5]}
    material: {color: [0.6, 0.72, 0.48]}

sensors:
  camera: {type: signature, parent: outpost, pose: {xyz: [0, 0, 6.5]}, rate: 4, domain: visual, hold: true}
  thermal: {type: signature, parent: outpost, pose: {xyz: [0, 0, 5]}, rate: 4, domain: infrared, hold: true}
  microphone: {type: signature, parent: outpost, rate: 4, domain: acoustic, hold: true}
  radar:
    type: signature
    parent: outpost
    pose: {xyz: [0, 0, 8]}
    rate: 1
    domain: radar
    max_range: 2000
    noise: {strength: {stddev: 0.1}}
    latency: {mean: 0.05, jitter: 0.01}
    emitter:
      name: ground surveillance
      beams:
        search: {frequency_hz: 9.4e9, power_dbm: 60, elevation_width_deg: 20, pulse_rate_hz: 3000, pulse_width: 2e-7}

  # The perimeter senses any vehicle within 250 m, even through walls. The guard reports how much
  # of each is in sight.
  perimeter: {type: proximity, parent: outpost, rate: 4, max_range: 250, layers: [vehicles]}
  guard: {type: line_of_sight, parent: outpost, rate: 5, input: perimeter, rays: 16, threshold: 0.2}
