# Turns an entity's named state, or a light emitter's coding, on or off.
string name
bool on
