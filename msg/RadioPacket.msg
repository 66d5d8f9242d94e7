# A received packet, stamped on arrival by the receiver's clock.
# To send, publish one on NAME/tx. Only payload and frequency_hz are read there.
std_msgs/Header header
string sender                 # the sending radio's name
uint8[] payload
float64 frequency_hz          # to send, 0 means the centre of the radio's band
float64 power_dbm
float64 snr_db
builtin_interfaces/Time sent  # by the sender's clock
uint8 stratum                 # of the sender's clock; 16 is unsynchronised
