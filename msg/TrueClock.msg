# How an entity's clock really stands.
std_msgs/Header header
float64 error  # its reading less simulated time, in seconds
uint8 stratum
