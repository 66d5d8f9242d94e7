// NumPy arrays as the bindings take them, and the checks that keep a kernel within their bounds.

#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <initializer_list>
#include <string>

namespace py = pybind11;

// An argument of another type or layout is copied into this one.
template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Floats = Array<double>;
using Ints = Array<std::int64_t>;

constexpr py::ssize_t ANY = -1;  // the length of an axis that may have any

// Raises ValueError unless an argument has this shape.
inline void require_shape(const py::array& array, const char* name,
                          std::initializer_list<py::ssize_t> shape) {
  bool fits = array.ndim() == static_cast<py::ssize_t>(shape.size());
  py::ssize_t axis = 0;
  for (const py::ssize_t length : shape) {
    fits = fits && (length == ANY || length == array.shape(axis));
    ++axis;
  }
  if (!fits) throw py::value_error(std::string(name) + " has the wrong shape");
}
