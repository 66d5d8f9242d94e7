# How loud any wheeled vehicle is, as factors on its idling signature. Speeds are m/s.
modifiers:
  - {when: speed, min: 1, max: 15, multiply: 2}
  - {when: speed, min: 15, multiply: 4}
  - {when: state, name: engine_off, multiply: 0}
