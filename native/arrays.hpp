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

// pybind11's own conversion makes an empty array for each argument, and then asks NumPy to convert
// one that needs no change. For a few rows, that costs more than the kernel.
namespace pybind11::detail {
template <typename T>
struct array_caster {
  PYBIND11_TYPE_CASTER(Array<T>, const_name("numpy.ndarray"));
  array_caster() : value(reinterpret_steal<Array<T>>(handle())) {}
  bool load(handle source, bool convert) {
    if (Array<T>::check_(source)) return bool(value = reinterpret_borrow<Array<T>>(source));
    return convert && (value = Array<T>::ensure(source));
  }
  static handle cast(const handle& array, return_value_policy, handle) { return array.inc_ref(); }
};
template <>
struct type_caster<Floats> : array_caster<double> {};
template <>
struct type_caster<Array<float>> : array_caster<float> {};
template <>
struct type_caster<Ints> : array_caster<std::int64_t> {};
}  // namespace pybind11::detail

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
