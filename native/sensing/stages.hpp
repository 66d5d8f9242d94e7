// The stages that every channel has. `pipeline/channel_errors.py` and `low_pass.py` set them up.

#pragma once

#include <cmath>
#include <limits>

namespace sensing {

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
bool apply_stages(Axis<T> axis, const T* in, const T* white, const double* drift, T* out,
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

}  // namespace sensing
