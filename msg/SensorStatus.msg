# Internal: an isolated sensor asks to join, or reports a finished step.
string sensor
string challenge    # random; the world's answer repeats it, so an old answer is worthless
string fingerprint  # of the compiled scenario
bool joined
uint64 steps_done
bool pending        # measurements still await delivery
uint64 delivered
uint64 dropped
string[] warnings
RecordedMessage[] messages

# Before the start: its topics that have a subscriber, and its other topics.
string[] heard
string[] unheard

# After the start: topics whose subscriber stalled, and by topic the messages that had none.
string[] stalled_topics
string[] missed_topics
uint64[] missed_counts
