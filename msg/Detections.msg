# Everything that a signature, proximity, trigger or line-of-sight sensor detects, by name.
std_msgs/Header header
Detection[] detections
