# Timing and quality of the measurement that has the same header.
uint32 IDEAL=1      # the sensor is given no errors, delays or losses
uint32 SATURATED=2  # a value was clipped, or a target was nearer than the minimum range
uint32 INVALID=4    # measurement dropout made some or all values NaN

std_msgs/Header header  # the stamp is the start of capture
uint64 sequence         # counts captures from 0, so a gap is a lost message
builtin_interfaces/Time capture_end
builtin_interfaces/Time delivery
string calibration_revision
uint32 flags
