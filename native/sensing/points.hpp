// A LiDAR's points, and the bytes of its clouds.

#pragma once

#include <cstring>

#include "sensing/stages.hpp"

// Writes the rows x, y, z and intensity of the points origin + range · direction. Without a finite
// range, those are NaN and 0. `origins` is empty if all are 0.
inline void scan_points(View<const float> ranges, View<const float> intensities,
                        View<const float> directions, View<const float> origins,
                        View<float> points) {
  const std::size_t count = ranges.size();
  const auto row = [=](auto table, int index) { return table.row(index).part(0, count).data; };
  const auto if_met = [range = ranges.data](auto i, float value, float otherwise) {
    return std::abs(range[i]) < INFINITY ? value : otherwise;
  };
  for (int axis = 0; axis < 3; ++axis) {
    const float *range = ranges.data, *along = row(directions, axis);
    float* const out = row(points, axis);
    each(count, [=](auto i) { out[i] = along[i] * if_met(i, range[i], NAN); });
    if (origins.size()) each(count, [=, at = row(origins, axis)](auto i) { out[i] += at[i]; });
  }
  const float* const intensity = row(intensities, 0);
  each(count, [=, out = row(points, 3)](auto i) { out[i] = if_met(i, intensity[i], 0); });
}

// `count` numbers of `size` bytes, which lie `stride` bytes apart. One goes at `offset` in a point.
struct PointField {
  const char* values;
  std::ptrdiff_t count, stride, size, offset;
};

// Writes `step` bytes for each index in `rays` (rows, width). A point is zero but for its fields.
inline void pack_points(View<const std::int64_t> rays, const std::vector<PointField>& fields,
                        std::ptrdiff_t step, char* points) {
  std::uint64_t length = INT64_MAX;  // of the shortest field
  for (const PointField& field : fields) {
    const bool is_number = field.size > 0 && 8 % field.size == 0;
    require(is_number && field.offset + field.size <= step, "a field does not fit");
    length = std::min<std::uint64_t>(length, field.count);
  }
  // A few points of every row in turn, so that what they read and write stays in the cache.
  for (std::size_t left = 0; left < rays.columns; left += 128) {
    const std::ptrdiff_t count = std::min<std::size_t>(128, rays.columns - left);
    for (std::size_t first = left; first < rays.size(); first += rays.columns) {
      const std::int64_t* const ray = rays.data + first;
      const auto exists = [=](std::uint64_t index) { return index < length; };
      require(std::all_of(ray, ray + count, exists), "a ray does not fit the fields");
      std::memset(points + first * step, 0, count * step);
      for (const PointField field : fields) {
        const auto copy = [=, to = points + first * step + field.offset](int size) {
#pragma GCC unroll 4
          for (std::ptrdiff_t i = 0; i < count; ++i) {
            std::memcpy(to + i * step, field.values + ray[i] * field.stride, size);
          }
        };
        field.size == 4 ? copy(4) : field.size == 2 ? copy(2) : field.size == 1 ? copy(1) : copy(8);
      }
    }
  }
}
