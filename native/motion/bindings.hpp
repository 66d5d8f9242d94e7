#pragma once

#include "arrays.hpp"

inline void bind_motion(py::module_&) {}
