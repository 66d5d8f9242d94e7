# One reading of a contact sensor.
std_msgs/Header header
bool in_contact
float64 force  # normal load in newtons; NaN when the measurement is invalid
