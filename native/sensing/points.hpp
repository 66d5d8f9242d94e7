// A LiDAR's points, and the bytes of its clouds.

#pragma once

#include <cstring>
#include <vector>

#include "arrays.hpp"
#include "sensing/stages.hpp"

namespace sensing {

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
  for (int axis = 0; axis < 3; ++axis, out += count) {
    const float *range = ranges.data(), *along = directions.data() + axis * count;
    each(count, [=](auto i) { out[i] = along[i] * if_met(i, range[i], NAN); });
    if (origins.size()) each(count, [=, at = origins.data(axis)](auto i) { out[i] += at[i]; });
  }
  each(count, [=, intensity = intensities.data()](auto i) { out[i] = if_met(i, intensity[i], 0); });
  return points;
}

// Returns `head`, a point of `step` bytes for each index in `rays`, and `tail`. A point is zero but
// for its `fields`: pairs of an offset and an array that has a number for every ray.
inline py::bytes pack_points(std::string_view head, Ints rays, std::uint8_t step, py::list fields,
                             std::string_view tail) {
  constexpr py::ssize_t BLOCK = 512;  // points, which stay in the cache while their fields are set
  py::bytes message(nullptr, head.size() + rays.size() * step + tail.size());
  char* out = std::copy(head.begin(), head.end(), PyBytes_AS_STRING(message.ptr()));
  std::vector<std::pair<std::uint8_t, py::array>> columns;
  for (const py::handle field : fields)
    columns.push_back(field.cast<decltype(columns)::value_type>());
  for (py::ssize_t first = 0; first < rays.size(); first += BLOCK) {
    const auto count = std::min(BLOCK, rays.size() - first);
    const auto* const ray = rays.data() + first;
    std::uint64_t last = 0;  // which a negative index makes huge
    for (py::ssize_t i = 0; i < count; ++i) last = std::max<std::uint64_t>(last, ray[i]);
    std::memset(out, 0, count * step);
    for (const auto& [offset, values] : columns) {
      const auto size = values.itemsize();
      if (values.ndim() != 1 || last >= std::uint64_t(values.size()) || offset + size > step)
        throw py::value_error("a field does not fit the rays or the point");
      const auto copy = [=, to = out + offset, from = static_cast<const char*>(values.data()),
                         stride = values.strides(0)](std::size_t bytes) {
#pragma GCC unroll 4
        for (py::ssize_t i = 0; i < count; ++i)
          std::memcpy(to + i * step, from + ray[i] * stride, bytes);
      };
      // A copy of a known size is one instruction.
      size == 4   ? copy(4)
      : size == 2 ? copy(2)
      : size == 1 ? copy(1)
      : size == 8 ? copy(8)
                  : copy(size);
    }
    out += count * step;
  }
  std::copy(tail.begin(), tail.end(), out);
  return message;
}

}  // namespace sensing
