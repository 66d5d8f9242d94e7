// A LiDAR's points, and the bytes of its clouds.

#pragma once

#include "arrays.hpp"
#include "sensing/stages.hpp"

namespace sensing {

// For a large job, lets other Python threads run while the result lives.
inline std::unique_ptr<py::gil_scoped_release> release_gil_for(py::ssize_t values) {
  return values > 20'000 ? std::make_unique<py::gil_scoped_release>() : nullptr;
}

// Returns the rows x, y, z and intensity of the points origin + range · direction. Without a finite
// range, those are NaN and 0. `origins` has no columns if all are 0.
inline Array<float> scan_points(Array<float> ranges, Array<float> intensities,
                                Array<float> directions, Array<float> origins) {
  const auto count = ranges.size();
  require_shape(intensities, "intensities", {1, count});
  require_shape(directions, "directions", {3, count});
  require_shape(origins, "origins", {3, origins.size() ? count : 0});
  Array<float> points({py::ssize_t{4}, count});
  const auto if_met = [range = ranges.data()](auto i, float value, float otherwise) {
    return std::abs(range[i]) < INFINITY ? value : otherwise;
  };
  float* out = points.mutable_data();
  const auto unlocked = release_gil_for(count);
  for (int axis = 0; axis < 3; ++axis, out += count) {
    const float *range = ranges.data(), *along = directions.data() + axis * count;
    each(count, [=](auto i) { out[i] = along[i] * if_met(i, range[i], NAN); });
    if (origins.size()) each(count, [=, at = origins.data(axis)](auto i) { out[i] += at[i]; });
  }
  each(count, [=, intensity = intensities.data()](auto i) { out[i] = if_met(i, intensity[i], 0); });
  return points;
}

// Returns `head`, `step` bytes for each index in `rays` (rows, width), and `tail`. A point is zero
// but for its `fields`: by offset, an array that has a number for every ray.
inline py::bytes pack_points(std::string_view head, Ints rays, std::uint8_t step, py::dict fields,
                             std::string_view tail) {
  require_shape(rays, "rays", {ANY, ANY});
  std::vector<std::tuple<py::ssize_t, py::ssize_t, py::array>> columns;
  std::uint64_t length = INT64_MAX;  // of the shortest array
  for (const auto [key, field] : fields) {
    const auto values = field.cast<py::array>();
    require_shape(values, "a field", {ANY});
    const py::ssize_t offset = key.cast<std::uint8_t>(), size = values.itemsize();
    if (size < 1 || 8 % size || offset + size > step) throw py::value_error("a field does not fit");
    columns.emplace_back(offset, size, values);
    length = std::min<std::uint64_t>(length, values.size());
  }
  py::bytes message(nullptr, head.size() + rays.size() * step + tail.size());
  char* const data = std::copy(head.begin(), head.end(), PyBytes_AS_STRING(message.ptr()));
  std::copy(tail.begin(), tail.end(), data + rays.size() * step);
  const auto total = rays.size(), width = rays.shape(1);
  const auto unlocked = release_gil_for(total);
  // A few points of every row in turn, so that what they read and write stays in the cache.
  for (py::ssize_t left = 0; left < width; left += 128) {
    const auto count = std::min<py::ssize_t>(128, width - left);
    for (py::ssize_t first = left; first < total; first += width) {
      const auto* const ray = rays.data() + first;
      if (std::any_of(ray, ray + count, [=](std::uint64_t index) { return index >= length; }))
        throw py::value_error("a ray does not fit the fields");
      std::memset(data + first * step, 0, count * step);
      for (const auto& [offset, size, values] : columns) {
        const char* const from = static_cast<const char*>(values.data());
        const auto copy = [=, to = data + first * step + offset, by = values.strides()[0]](int n) {
#pragma GCC unroll 4
          for (py::ssize_t i = 0; i < count; ++i) std::memcpy(to + i * step, from + ray[i] * by, n);
        };
        size == 4 ? copy(4) : size == 2 ? copy(2) : size == 1 ? copy(1) : copy(8);
      }
    }
  }
  return message;
}

}  // namespace sensing
