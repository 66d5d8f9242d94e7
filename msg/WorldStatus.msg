# Internal: the world's answer to its isolated sensors.
string[] admitted  # challenges
uint64[] first_steps  # one for each admission
string[] changes  # one for each admission: what was spawned, deleted and moved before, as JSON
string[] refused
string[] reasons   # one for each refusal
bool paced
float64 real_time_factor  # 0 if messages are not to wait for their time
bool record
bool record_ideal
string watched     # a topic whose messages the world must learn of, for lockstep
bool finished
