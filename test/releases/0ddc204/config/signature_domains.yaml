# The domains that every scenario has. An entry under its own signature_domains replaces one of these.
visual: {propagator: standard, line_of_sight: true}
infrared: {propagator: standard, line_of_sight: true}
radar: {propagator: standard, terrain_blocks: true}
sonar: {propagator: standard, terrain_blocks: true}
