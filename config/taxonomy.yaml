# The classes that labels use unless a scenario names its own file under labels.taxonomy.
# An id never changes its meaning: a new class takes a new id and a new version. 0 is unlabelled.
name: bm_sensors
version: 1
classes:
  # Ground and structure
  ground: 1
  floor: 2
  road: 3
  sidewalk: 4
  terrain: 5
  water: 6
  wall: 7
  ceiling: 8
  roof: 9
  building: 10
  door: 11
  window: 12
  stairs: 13
  fence: 14
  pole: 15
  vegetation: 16
  tree: 17
  rock: 18
  # Things that move
  person: 30
  animal: 31
  robot: 32
  drone: 33
  vehicle: 34
  car: 35
  truck: 36
  bus: 37
  bicycle: 38
  motorcycle: 39
  forklift: 40
  cart: 41
  boat: 42
  # Things that are put somewhere
  object: 60
  obstacle: 61
  box: 62
  crate: 63
  pallet: 64
  barrel: 65
  container: 66
  shelf: 67
  furniture: 68
  table: 69
  chair: 70
  sofa: 71
  bench: 72
  cone: 73
  barrier: 74
  sign: 75
  traffic_light: 76
  lamp: 77
  ball: 78
  dock: 79
  target: 80
# Other words for a class, which labels.from_names looks for in the names of models and their parts.
synonyms:
  floor: [carpet, rug]
  road: [asphalt, street]
  sidewalk: [pavement]
  terrain: [grass, heightmap]
  building: [house]
  stairs: [stair, staircase]
  fence: [railing]
  pole: [pillar, column, post]
  vegetation: [bush, hedge, plant]
  person: [human, pedestrian, worker]
  car: [hatchback, suv, sedan]
  truck: [pickup, lorry]
  cart: [trolley, pallet_jack]
  box: [carton, cardboard, cluttering]
  barrel: [drum]
  container: [bin, bucket, dumpster, trash, trash_can]
  shelf: [shelves, shelving, rack, bookshelf, bookcase]
  furniture: [bed, cabinet, cupboard, wardrobe, night_stand, refrigerator]
  table: [desk]
  chair: [stool]
  sofa: [couch]
  lamp: [light, chandelier, lamp_post]
  object: [portrait, picture, vase, tv, tablet, tableware, curtain, mailbox]
