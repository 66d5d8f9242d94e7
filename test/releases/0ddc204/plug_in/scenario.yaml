version: 1
duration: 0.1
step: 0.1
environment: {rain_mm_h: 4}
signature_domains:
  visual: {propagator: inverse_square, line_of_sight: true}
  infrared: {propagator: wet}
entities:
  post: {}
  bird:
    pose: {xyz: [0, 0, 2000]}
    motion: {type: constant, velocity: [2, 0, 0]}
    states: {alarmed: true}
    signatures:
      visual: {base: 8, modifiers: [{when: aloft, above: 100, multiply: 3}]}
      infrared: {base: 8, modifiers: [{when: fleeing, multiply: 10}]}
sensors:
  eye: {type: signature, parent: post, rate: 10, domain: visual, detection_table: [[0, 1]]}
  heat: {type: signature, parent: post, rate: 10, domain: infrared, detection_table: [[0, 1]]}
