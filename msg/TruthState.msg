# The world during one step, as S segments within which everything is smooth.
# Arrays are row-major, and hold each segment's start and then its end.
std_msgs/Header header  # the end of the step
uint64 step             # counts steps across resets
int64 epoch             # the stamp of scenario time 0, in nanoseconds; a reset moves it
int64[] knots           # S + 1 scenario times, in nanoseconds
bool[] impacts          # S: whether a velocity jumps at the segment's start

# S x 2 x bodies x 24: position, rotation matrix, velocity and acceleration in the world frame,
# then angular velocity and angular acceleration in the body's frame.
string[] bodies
float64[] body_states

# S x 2 x joints x 3: position, velocity, acceleration.
string[] joints
float64[] joint_states

# S x 2 x quantities, in the units of the scenario's environment keys.
string[] quantities
float64[] environment

# S x 2 x clocks x 3: error and the sum of corrections, in nanoseconds, then stratum.
string[] clocks
float64[] clock_states

# S x 2 x gauges: scalar states, such as a battery's voltage, in SI units.
string[] gauges
float64[] gauge_states

# S x switches: named states, as ENTITY/STATE, and light codings, as ENTITY/EMITTER/CODING.
string[] switches
bool[] switch_states

TrueContact[] contacts

# The faults that touch this step, each as JSON, as on truth/faults.
string[] faults

# What was spawned, deleted and moved before this step, in order, each as JSON. A body or a joint
# that a deletion has left vacant has an empty name.
string[] changes
uint32[] placed  # the bodies that were put elsewhere as the step began, without any force

# Corners: times within a segment at which the acceleration of one body or joint jumps, as at the
# end of a speed ramp in a large fleet. Each has its number, and its states just before and after.
int64[] body_corner_times
uint32[] body_corner_rows
float64[] body_corner_states
int64[] joint_corner_times
uint32[] joint_corner_rows
float64[] joint_corner_states
