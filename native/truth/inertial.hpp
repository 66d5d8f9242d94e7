// What an ideal IMU reads. `bm_sensors/sensors/imu/model.py` gives the equations.

#pragma once

#include <utility>

#include "truth/state.hpp"

namespace truth {

struct Imu {  // a row of `units` in `native.pyi`
  Pose X_BS;
  Rotation R_RW;
  Vector earth_rate;
  double gravity, gravity_loss;
};

// Returns the gyro and the accelerometer. `earth_rate` is in the world's frame, or 0.
inline auto inertial(const State& sensor, double gravity, Vector earth_rate) {
  const Rotation& R_WS = sensor.pose.rotation;
  const Vector force =
      sensor.acceleration + Vector{0, 0, gravity} + 2 * cross(earth_rate, sensor.velocity);
  return std::pair(sensor.angular_velocity + unrotate(R_WS, earth_rate), unrotate(R_WS, force));
}

// Angles about fixed axes. Pointing straight up or down, the yaw is taken as 0.
inline Vector roll_pitch_yaw(const Rotation& R) {
  const double level = std::sqrt(R.x.x * R.x.x + R.y.x * R.y.x), pitch = std::atan2(-R.z.x, level);
  if (level <= 0x1p-50) return {std::atan2(-R.y.z, R.y.y), pitch, 0};
  return {std::atan2(R.z.y, R.z.z), pitch, std::atan2(R.y.x, R.x.x)};
}

struct Quaternion {
  double x, y, z, w;
};

inline Quaternion quaternion(Vector roll_pitch_yaw) {
  const auto [r, p, y] = .5 * roll_pitch_yaw;
  const double cc = std::cos(r) * std::cos(y), cs = std::cos(r) * std::sin(y), cp = std::cos(p);
  const double sc = std::sin(r) * std::cos(y), ss = std::sin(r) * std::sin(y), sp = std::sin(p);
  return {cp * sc - sp * cs, cp * ss + sp * cc, cp * cs - sp * sc, cp * cc + sp * ss};
}

}  // namespace truth
