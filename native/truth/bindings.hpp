#pragma once

#include "arrays.hpp"

inline void bind_truth(py::module_&) {}
