# One beam of a radar, in the radar's frame. Angles are radians; widths are full angles.
string name
float64 frequency_hz
float64 power_dbm
float64 azimuth
float64 azimuth_width
float64 elevation
float64 elevation_width
float64 pulse_rate_hz  # 0 for a continuous wave
float64 pulse_width    # seconds
