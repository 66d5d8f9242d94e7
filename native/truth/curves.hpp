// The motion within a smooth piece, from the states at both of its ends, `span` seconds apart. `t`
// counts seconds from its start. Accelerations come from the motion's own, never from positions.

#pragma once

#include "truth/state.hpp"

namespace truth {

// The polynomial c0 + c1·t + c2·t² + c3·t³ that has given values and slopes at both ends.
template <typename T>
struct Cubic {
  T c0, c1, c2, c3;

  Cubic(T first, T slope, T last, T last_slope, double span) : c0(first), c1(slope) {
    const T mean = (last - first) / span, bend = slope + last_slope - 2 * mean;
    c2 = (mean - slope - bend) / span, c3 = bend / (span * span);
  }
  T value(double t) const { return c0 + t * (c1 + t * (c2 + t * c3)); }
  T slope(double t) const { return c1 + t * (2 * c2 + 3 * t * c3); }
  T integral(double t) const { return t * (c0 + t * (.5 * c1 + t * (1. / 3 * c2 + t / 4 * c3))); }
};

struct BodyCurve {
  Rotation start;
  Cubic<Vector> position, velocity, spin;

  BodyCurve(const State& a, const State& b, double span)
      : start(a.pose.rotation),
        position(a.pose.position, a.velocity, b.pose.position, b.velocity, span),
        velocity(a.velocity, a.acceleration, b.velocity, b.acceleration, span),
        spin(a.angular_velocity, a.angular_acceleration, b.angular_velocity, b.angular_acceleration,
             span) {}

  // Integrating the angular velocity, with the coning term, also holds for a wheel that makes more
  // than half a turn in one piece. Interpolating between the two rotations would not.
  Pose pose(double t) const {
    const Vector turn = spin.integral(t) + t * t * (1. / 12) * cross(spin.c0, spin.value(t));
    return {position.value(t), start * rotation_about(turn)};
  }
  State state(double t) const {
    return {pose(t), velocity.value(t), velocity.slope(t), spin.value(t), spin.slope(t)};
  }
};

inline Joint interpolate(const Joint& a, const Joint& b, double span, double t) {
  const Cubic<double> position(a.position, a.velocity, b.position, b.velocity, span);
  const Cubic<double> velocity(a.velocity, a.acceleration, b.velocity, b.acceleration, span);
  return {position.value(t), velocity.value(t), velocity.slope(t)};
}

}  // namespace truth
