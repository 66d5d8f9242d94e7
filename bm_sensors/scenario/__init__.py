"""The scenario file's schema, fidelity profiles and the compiler."""
