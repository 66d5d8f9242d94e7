// The stages that every channel has. `pipeline/channel_errors.py` sets them up.

#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "view.hpp"

// Calls `body` for 0 to count - 1, several at once in vector instructions.
template <typename Body>
void each(std::ptrdiff_t count, Body body) {
#pragma omp simd
  for (std::ptrdiff_t i = 0; i < count; ++i) body(i);
}

// std::rint, in a form that every instruction set has vectors for. From `whole` on, all numbers
// are integers, so adding it rounds.
template <typename T>
T rounded(T value) {
  constexpr T whole = 1 / std::numeric_limits<T>::epsilon();
  return std::abs(value) < whole ? std::copysign(std::abs(value) + whole - whole, value) : value;
}

// The settings of one axis. Values beyond `low` and `high` read `below` and `above`.
template <typename T>
struct Axis {
  T scale, bias, step, low, high, below, above;
};

// Calibrates, adds noise to, quantizes and limits `count` values, and returns whether any
// saturated. `white` has a draw for each value, and `drift` one for all. Either may be null.
template <typename T>
bool apply_axis(Axis<T> axis, const T* in, const T* white, const double* drift, T* out,
                std::ptrdiff_t count) {
  each(count, [=](auto i) { out[i] = in[i] * axis.scale + axis.bias; });
  if (white) each(count, [=](auto i) { out[i] += white[i]; });
  if (drift) each(count, [=, bias = T(*drift)](auto i) { out[i] += bias; });
  if (axis.step) each(count, [=](auto i) { out[i] = rounded(out[i] / axis.step) * axis.step; });
  // A device cannot tell a target beyond its reach, which reads infinity, from none.
  const T flagged_above = std::isinf(axis.above) ? axis.above : axis.high;
  int saturated = 0;
#pragma omp simd reduction(| : saturated)
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const T value = out[i];
    saturated |= (value < axis.low) | (value > flagged_above);
    out[i] = value < axis.low ? axis.below : value > axis.high ? axis.above : value;
  }
  return saturated;
}

// Takes rows of values, with as many for each axis, through the stages. Returns the rows that
// saturated. The noise is read from its row `first` on, and is absent if it is empty.
template <typename T>
std::vector<std::size_t> apply_stages(View<const T> values, View<const Axis<T>, T> axes,
                                      View<const T> white, View<const double> drift,
                                      std::size_t first, View<T> out) {
  const std::size_t count = axes.size() ? values.columns / axes.size() : 0;
  require(count * axes.size() == values.columns, "the values have the wrong shape");
  std::vector<std::size_t> saturated;
  for (std::size_t i = 0; count && i < values.rows * axes.size(); ++i) {
    const std::size_t row = i / axes.size(), axis = i % axes.size();
    const T* draws = white.size() ? white.row(first + row).part(axis * count, count).data : nullptr;
    const double* bias = drift.size() ? &drift.row(first + row)[axis] : nullptr;
    T* const into = out.part(i * count, count).data;
    if (apply_axis(axes[axis], &values[i * count], draws, bias, into, count)) {
      saturated.push_back(row);
    }
  }
  return saturated;
}
