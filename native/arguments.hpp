// How Python's arrays and tuples become the arguments of kernels, and their results arrays.

#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "view.hpp"

namespace py = pybind11;

namespace pybind11::detail {

// A view of const T takes whatever NumPy can convert. An output is never a copy. None is empty.
template <typename T, typename Number>
struct type_caster<View<T, Number>> {
  using Type = View<T, Number>;
  PYBIND11_TYPE_CASTER(Type, const_name("numpy.ndarray"));
  bool load(handle source, bool convert) {
    if (source.is_none()) return true;
    using Array = array_t<std::remove_const_t<Number>, array::c_style | array::forcecast>;
    const bool fits = Array::check_(source);
    if (!fits && !(convert && std::is_const_v<T>)) return false;
    const Array given = fits ? reinterpret_borrow<Array>(source) : Array::ensure(source);
    if (!given || !(std::is_const_v<T> || given.writeable())) return false;
    if (!fits) loader_life_support::add_patient(given);  // the copy lasts as long as the call
    const ssize_t* const shape = given.shape();
    std::size_t axes = given.ndim(), bytes = sizeof(Number);  // the last axes make up one T
    while (axes && bytes < sizeof(T)) bytes *= shape[--axes];
    require(bytes == sizeof(T), "an array has the wrong shape");
    value = {static_cast<T*>(const_cast<void*>(given.array::data())), 1, 1};
    for (std::size_t i = 0; i < axes; ++i) (i ? value.columns : value.rows) *= shape[i];
    return true;
  }
};

// A struct that lists its `members()` is given as a tuple of them.
template <typename Struct>
struct type_caster<Struct, std::void_t<decltype(&Struct::members)>> {
  PYBIND11_TYPE_CASTER(Struct, const_name("tuple"));
  bool load(handle source, bool convert) { return fill(value.members(), source, convert); }
  template <typename... Members>
  bool fill(std::tuple<Members&...> members, handle source, bool convert) {
    make_caster<std::tuple<Members...>> values;
    if (!values.load(source, convert)) return false;
    members = std::tuple<Members...>(std::move(values));
    return true;
  }
};

}  // namespace pybind11::detail

// Returns an array whose row i holds the numbers of `make(i)`.
template <typename Make>
py::array_t<double> tabulate(std::size_t count, Make make) {
  using T = decltype(make(0));
  py::array_t<double> table({count, sizeof(T) / sizeof(double)});
  T* rows = reinterpret_cast<T*>(table.mutable_data());
  for (std::size_t i = 0; i < count; ++i) rows[i] = make(i);
  return table;
}

// Wraps a kernel so that other Python threads run meanwhile, if its first argument is large. A
// small job keeps the GIL, as getting it back from a busy thread takes far longer.
template <typename Result, typename First, typename... Others>
auto sharing_gil(std::size_t large, Result (*kernel)(First, Others...)) {
  return [=](First first, Others... others) {
    std::optional<py::gil_scoped_release> released;
    if (first.size() > large) released.emplace();
    return kernel(first, others...);
  };
}
