"""The `RayCaster` that casts through Open3D.

Surfaces are divided into rigid *parts*: one for each cluster of scenery and one for each moving
link. Nothing is rebuilt while running. Each ray is moved into a part's frame at its own time.
"""
