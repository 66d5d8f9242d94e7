"""The `RayCaster` that casts tiles of neighbouring rays, in the compiled library.

Surfaces are divided into rigid *parts*: one for each cluster of scenery and one for each moving
link. Each part has a *tree* of its triangles, and nothing is rebuilt while running. The parts that
one set of layers shows are a *stage*. `native/caster/` moves each ray into a part's frame at the
ray's own time.
"""
