"""Scenario files: their keys, and the compiler that makes an immutable `Scenario` of one."""
