#pragma once

#include <complex>
#include <optional>

#include "sensing/points.hpp"

namespace sensing {

// Returns (values, which rows saturated or None). The noise is read from its row `first` on, and
// is absent if it has no rows.
template <typename T>
py::tuple stages(Array<T> values, Array<T> axes, Array<T> white, Floats drift, py::ssize_t first) {
  require_shape(values, "values", {ANY, ANY});
  require_shape(axes, "axes", {ANY, sizeof(Axis<T>) / sizeof(T)});
  const auto rows = values.shape(0), width = values.shape(1), count = axes.shape(0);
  const auto rays = count ? width / count : 0;
  require_shape(values, "values", {rows, count * rays});
  const auto covers = [&](const py::array& noise, py::ssize_t columns) {
    require_shape(noise, "noise", {ANY, ANY});
    if (noise.size() && (first < 0 || first > noise.shape(0) - rows || noise.shape(1) < columns))
      throw py::value_error("the noise does not cover the values");
    return noise.size() > 0;
  };
  const bool has_white = covers(white, width), has_drift = covers(drift, count);
  Array<T> out({rows, width});
  std::optional<Array<bool>> saturated;
  for (py::ssize_t i = 0; rays && i < rows * count; ++i) {
    const auto row = i / count, axis = i % count;
    auto unlocked = release_gil_for(rays);
    if (!apply_stages(reinterpret_cast<const Axis<T>*>(axes.data())[axis], values.data() + i * rays,
                      has_white ? white.data(first + row, axis * rays) : nullptr,
                      has_drift ? drift.data(first + row, axis) : nullptr,
                      out.mutable_data() + i * rays, rays))
      continue;
    unlocked.reset();
    if (!saturated) std::fill_n(saturated.emplace(rows).mutable_data(), rows, false);
    saturated->mutable_at(row) = true;
  }
  return py::make_tuple(out, saturated ? py::object(*saturated) : py::none());
}

// Returns the rows of a low-pass filter. `state` has each column's last input and its complex lag.
inline Floats low_pass(Floats rows, Floats step, py::array_t<double, py::array::c_style> state) {
  require_shape(rows, "rows", {ANY, ANY});
  require_shape(step, "step", {4});
  require_shape(state, "state", {rows.shape(1), 3});
  const std::complex<double> decay(step.at(0), step.at(1)), gain(step.at(2), step.at(3));
  Floats out({rows.shape(0), rows.shape(1)});
  for (py::ssize_t i = 0; i < rows.size(); ++i) {
    double* own = state.mutable_data() + i % rows.shape(1) * 3;
    const double input = rows.data()[i];
    const auto lag = decay * std::complex(own[1], own[2]) + gain * (input - own[0]);
    own[0] = input, own[1] = lag.real(), own[2] = lag.imag();
    out.mutable_data()[i] = input - lag.real();
  }
  return out;
}

}  // namespace sensing

inline void bind_sensing(py::module_& module) {
  module.def("stages_float32", sensing::stages<float>);
  module.def("stages_float64", sensing::stages<double>);
  module.def("low_pass", sensing::low_pass);
  module.def("scan_points", sensing::scan_points);
  module.def("pack_points", sensing::pack_points);
}
