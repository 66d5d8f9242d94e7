# A privileged message, encrypted with AES-256-GCM. docs/truth.md gives the format.
string run          # changes at every reset
uint64 step         # counts steps across resets
string type         # of the message inside, such as nav_msgs/msg/Odometry
uint8[] nonce
uint8[] ciphertext  # the CDR bytes of that message, padded to a fixed length, then the 16-byte tag
