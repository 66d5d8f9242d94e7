"""The types of the compiled library, whose source is in `native/`."""

# truth/

# motion/

# sensing/

# caster/
