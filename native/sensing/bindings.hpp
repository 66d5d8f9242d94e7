#pragma once

#include "arrays.hpp"

inline void bind_sensing(py::module_&) {}
