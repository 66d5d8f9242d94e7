# An object that a sensor detects.
string entity
float64 strength
geometry_msgs/Vector3 size  # its shape: the box around it, along its own axes. Zero for a point
