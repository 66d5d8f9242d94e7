# A camera on a cart rolls into a loading yard, and labels what it sees.
#
#   bm-sensors record config/yard.yaml -o out/yard && bm-sensors report out/yard
version: 1
seed: 1
duration: 2
environment: {visibility: 5000}
lighting:
  sun: {intensity: 1.15, color: [1, 0.94, 0.84], azimuth_deg: 244, elevation_deg: 33}
  ambient: {intensity: 0.46, color: [0.86, 0.92, 1]}
  sky: {zenith: [0.16, 0.42, 0.86], horizon: [0.86, 0.9, 0.95]}

entities:
  cart:
    pose: {xyz: [0, 0, 0], rpy_deg: [0, 0, 14]}
    motion: {type: constant, velocity: [0.5, 0, 0]}

  slabs:
    class: ground
    shape: {box: [60, 40, 0.2]}
    pose: {xyz: [14, 0, -0.1]}
    material: {texture: yard/concrete.jpg, texture_size: 6}
  meadow:
    class: vegetation
    shape: {box: [2000, 2000, 0.2]}
    pose: {xyz: [0, 0, -0.12]}
    material: {texture: yard/grass.jpg, texture_size: 8}
  lane: {class: ground, shape: {box: [40, 0.12, 0.004]}, pose: {xyz: [14, 3.1, 0]}, material: {color: [0.95, 0.8, 0.2]}}
  hall:
    class: building
    shape: {box: [40, 12, 7]}
    pose: {xyz: [18, 13.5, 3.5]}
    material: {texture: yard/brick.jpg, texture_size: 2.4}
  trim: {class: building, sdf: yard/trim.sdf.xacro, pose: {xyz: [-2, 7.5, 0]}}
  door_1: &door
    class: door
    shape: {box: [3.8, 3.4, 0.16]}
    pose: {xyz: [12, 7.5, 1.9], rpy_deg: [0, 90, 90]}
    material: {texture: yard/corrugated.jpg, texture_size: 2, color: [0.78, 0.82, 0.86]}
  door_2: {<<: *door, pose: {xyz: [20, 7.5, 1.9], rpy_deg: [0, 90, 90]}}

  container_1: &container
    class: container
    shape: {box: [2.44, 6.06, 2.59]}
    pose: {xyz: [19, -2.4, 1.295], rpy_deg: [0, 0, -14]}
    material: {texture: yard/corrugated.jpg, texture_size: 2.2, color: [0.16, 0.48, 0.66]}
  container_2:
    <<: *container
    pose: {xyz: [19.1, -3, 3.885], rpy_deg: [0, 0, -12]}
    material: {texture: yard/corrugated.jpg, texture_size: 2.2, color: [0.78, 0.27, 0.18]}
  tree_1: {class: tree, sdf: yard/tree.sdf.xacro, pose: {xyz: [46, 5, 0]}}
  tree_2: {class: tree, sdf: yard/tree.sdf.xacro, pose: {xyz: [49, 0, 0], rpy_deg: [0, 0, 130]}}

  forklift:
    class: forklift
    sdf: yard/forklift.sdf.xacro
    pose: {xyz: [8.6, 1.2, 0], rpy_deg: [0, 0, 128]}
    motion: {type: constant, velocity: [0.3, 0, 0]}
  load_pallet: {class: pallet, sdf: yard/pallet.sdf.xacro, parent: forklift, pose: {xyz: [1.66, 0, 0.4]}}
  load: &crate
    class: crate
    sdf: yard/crate.sdf.xacro
    parent: load_pallet
    pose: {xyz: [0, 0, 0.144]}
    material: {texture: yard/wood.jpg, texture_size: 1}
  pallet: {class: pallet, sdf: yard/pallet.sdf.xacro, pose: {xyz: [5.6, 4.3, 0], rpy_deg: [0, 0, 8]}}
  crate_1: {<<: *crate, parent: pallet}
  crate_2: {<<: *crate, parent: pallet, pose: {xyz: [0.02, 0, 0.944], rpy_deg: [0, 0, 7]}}
  barrel_1: {class: barrel, sdf: yard/barrel.sdf.xacro, pose: {xyz: [5.7, -1.1, 0]}, material: {color: [0.12, 0.34, 0.72]}}
  barrel_2: {class: barrel, sdf: yard/barrel.sdf.xacro, pose: {xyz: [6.5, -0.85, 0]}, material: {color: [0.74, 0.16, 0.14]}}
  cone_1: {class: cone, sdf: yard/cone.sdf.xacro, pose: {xyz: [4.3, 0.55, 0], rpy_deg: [0, 0, 25]}}
  cone_2: {class: cone, sdf: yard/cone.sdf.xacro, pose: {xyz: [4.9, 2.2, 0]}}
  worker:
    class: person
    sdf: yard/worker.sdf.xacro
    pose: {xyz: [9.4, 5.3, 0], rpy_deg: [0, 0, 240]}
    motion: {type: constant, velocity: [0.8, 0, 0]}

sensors:
  cam:
    type: camera
    parent: cart
    pose: {xyz: [0, 0, 1.6], rpy_deg: [0, 3, 0]}
    rate: 5
    width: 640
    height: 400
    hfov_deg: 66
    distortion: {model: plumb_bob, coefficients: [-0.12, 0.03, 0, 0, 0]}
    outputs: [color, depth]
    shadows: true
    environment: {fog: koschmieder}
    exposure: {time: 0.002, nominal_time: 0.002}
    rolling_shutter: {readout_time: 0.015}
    photon_noise: {full_well: 10000, read_noise: 4}
    depth_noise: {disparity_stddev: 0.08, baseline: 0.12, holes_deg: [84, 89]}
    max_range: 40
    latency: {mean: 0.03}
    ground_truth: [depth, semantic, instance, boxes_2d, boxes_3d, poses]
