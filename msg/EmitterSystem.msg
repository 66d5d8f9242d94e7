# What a radar radiates.
std_msgs/Header header
string name
EmitterBeam[] beams
