# Internal: an isolated sensor asks to join, or reports a finished step.
string sensor
string challenge    # random; the world's answer repeats it, so an old answer is worthless
string fingerprint  # of the compiled scenario
bool joined
uint64 steps_done
bool pending        # measurements still await delivery
uint64 delivered
uint64 dropped
string[] heard      # before the start, its topics that have a subscriber; then those where one stalled
string[] unheard    # before the start, its other topics; then "TOPIC COUNT" of messages without one
string[] warnings
RecordedMessage[] messages
