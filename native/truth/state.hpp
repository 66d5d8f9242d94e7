// The kinematic state of rigid frames, and how it composes. `X_AB` is frame B posed in frame A.

#pragma once

#include <cmath>
#include <cstdint>

#include "view.hpp"

using Time = std::int64_t;  // scenario nanoseconds
using Row = std::int64_t;   // the number of a body, a joint or a level
constexpr Row STATIC = -1;  // the body that is the world itself

inline double seconds(Time from, Time to) {
  return static_cast<Time>(std::uint64_t(to) - std::uint64_t(from)) / 1e9;  // cannot overflow
}

struct Vector {
  double x = 0, y = 0, z = 0;
};

inline Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vector operator*(double k, Vector a) { return {k * a.x, k * a.y, k * a.z}; }
inline Vector operator/(Vector a, double k) { return {a.x / k, a.y / k, a.z / k}; }
inline double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline double length(Vector v) { return std::sqrt(dot(v, v)); }
inline Vector cross(Vector a, Vector b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

struct Rotation {  // a matrix, by rows
  Vector x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1};
};

inline Vector operator*(const Rotation& R, Vector v) {
  return {dot(R.x, v), dot(R.y, v), dot(R.z, v)};
}
inline Vector unrotate(const Rotation& R, Vector v) { return v.x * R.x + v.y * R.y + v.z * R.z; }
inline Rotation operator*(const Rotation& A, const Rotation& B) {
  return {unrotate(B, A.x), unrotate(B, A.y), unrotate(B, A.z)};
}
inline Rotation inverse(const Rotation& R) {
  return {{R.x.x, R.y.x, R.z.x}, {R.x.y, R.y.y, R.z.y}, {R.x.z, R.y.z, R.z.z}};
}

// Rodrigues' formula for a rotation vector v of length θ: I + sin θ/θ [v] + (1 − cos θ)/θ² [v]².
inline Rotation rotation_about(Vector v) {
  const double q = dot(v, v);
  // Below 0.1 rad these series are exact to the last digit, and faster than a sine.
  double a = 1 + q * (-1. / 6 + q * (1. / 120 + q * (-1. / 5040 + q * (1. / 362880))));
  double b = .5 + q * (-1. / 24 + q * (1. / 720 + q * (-1. / 40320 + q * (1. / 3628800))));
  if (q > 0.01) {
    const double angle = std::sqrt(q);
    a = std::sin(angle) / angle;
    b = (1 - std::cos(angle)) / q;
  }
  const Vector s = a * v, c = b * v;
  return {{1 - (c.y * v.y + c.z * v.z), c.x * v.y - s.z, c.x * v.z + s.y},
          {c.x * v.y + s.z, 1 - (c.x * v.x + c.z * v.z), c.y * v.z - s.x},
          {c.x * v.z - s.y, c.y * v.z + s.x, 1 - (c.x * v.x + c.y * v.y)}};
}

struct Pose {
  Vector position;
  Rotation rotation;
};

inline Pose operator*(const Pose& X_AB, const Pose& X_BC) {
  return {X_AB.position + X_AB.rotation * X_BC.position, X_AB.rotation * X_BC.rotation};
}

// A frame B that moves in a frame A. Linear terms are expressed in A, and angular terms in B. In
// memory it is the 24 numbers of Python's `State.pack`. By default it rests at the origin.
struct State {
  Pose pose{};
  Vector velocity{}, acceleration{}, angular_velocity{}, angular_acceleration{};

  // The same motion in a frame P that is fixed to A.
  State seen_from(const Pose& X_PA) const {
    const Rotation& R_PA = X_PA.rotation;
    return {X_PA * pose, R_PA * velocity, R_PA * acceleration, angular_velocity,
            angular_acceleration};
  }

  // The state of a frame C that is fixed to B, with the lever-arm terms.
  State at(const Pose& X_BC) const {
    const Vector v_B = cross(angular_velocity, X_BC.position);
    const Vector a_B = cross(angular_acceleration, X_BC.position) + cross(angular_velocity, v_B);
    return {pose * X_BC, velocity + pose.rotation * v_B, acceleration + pose.rotation * a_B,
            unrotate(X_BC.rotation, angular_velocity),
            unrotate(X_BC.rotation, angular_acceleration)};
  }

  // The state in A of a frame that moves in B, with the Coriolis terms.
  State carry(const State& child) const {
    const State fixed = at(child.pose);
    const Vector coriolis = 2 * cross(angular_velocity, child.velocity);
    const Vector gyroscopic = cross(fixed.angular_velocity, child.angular_velocity);
    return {fixed.pose, fixed.velocity + pose.rotation * child.velocity,
            fixed.acceleration + pose.rotation * (child.acceleration + coriolis),
            fixed.angular_velocity + child.angular_velocity,
            fixed.angular_acceleration + child.angular_acceleration + gyroscopic};
  }
};

struct Joint {
  double position = 0, velocity = 0, acceleration = 0;
};

// How a body is joined to its parent P. Its joint slides along, or turns about, an axis of M.
struct Mount {
  Pose X_PM;
  Vector slide, turn;
};

// Forward kinematics. `bodies` (instants, bodies) holds the roots' states on their mounts, and gets
// all states in the world. `tree` has each body's parent and its joint, or −1.
inline void compose(View<State> bodies, View<const Joint> joints, View<const Row> tree,
                    View<const Mount> mounts) {
  for (std::size_t instant = 0; instant < bodies.rows; ++instant) {
    const View<State> states = bodies.row(instant);
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Row parent = tree.row(i)[0], joint = tree.row(i)[1];
      const auto& [X_PM, slide, turn] = mounts[i];
      State state = states[i];
      if (joint >= 0) {
        const auto [x, v, a] = joints.row(instant)[joint];
        state = {{x * slide, rotation_about(x * turn)}, v * slide, a * slide, v * turn, a * turn};
      }
      state = state.seen_from(X_PM);
      states[i] = parent < 0 ? state : states.part(0, i)[parent].carry(state);
    }
  }
}
