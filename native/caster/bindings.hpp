#pragma once

#include "arrays.hpp"

inline void bind_caster(py::module_&) {}
