# What a light detector measures for each coding.
std_msgs/Header header
string[] codings
float64[] intensities
