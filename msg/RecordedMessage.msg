# Internal: a message that an isolated sensor published, on its way to the world's recorder.
string topic
bool privileged
int64 time
uint8[] data
