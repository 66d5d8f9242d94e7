// What an ideal IMU reads. `bm_sensors/sensors/imu/model.py` gives the equations.

#pragma once

#include "truth/timeline.hpp"

struct Imu {  // a row of `units` in `native.pyi`
  Pose X_BS;
  Rotation R_RW;
  Vector earth_rate;  // in the world's frame, or 0
  double gravity, gravity_loss;
};

// Angles about fixed axes. Pointing straight up or down, the yaw is taken as 0.
inline Vector roll_pitch_yaw(const Rotation& R) {
  const double level = std::sqrt(R.x.x * R.x.x + R.y.x * R.y.x), pitch = std::atan2(-R.z.x, level);
  if (level <= 0x1p-50) return {std::atan2(-R.y.z, R.y.y), pitch, 0};
  return {std::atan2(R.z.y, R.z.z), pitch, std::atan2(R.y.x, R.x.x)};
}

// Writes the gyro, the accelerometer and the angles: a row of `readings` for each, which holds
// every IMU at every time.
inline void read_imus(const Timeline& timeline, View<const Row> bodies, View<const Imu> units,
                      View<const Time> times, View<Vector> readings) {
  for (std::size_t i = 0, count = times.size(); i < bodies.size() * count; ++i) {
    const Time time = times[i % count];
    const auto& [X_BS, R_RW, earth_rate, g0, loss] = units[i / count];
    const State S = BodyPath(timeline, bodies[i / count]).state(time).at(X_BS);
    const double g = std::isnan(g0) ? timeline.level(0, 0, time) : g0 - loss * S.pose.position.z;
    const Vector force = S.acceleration + Vector{0, 0, g} + 2 * cross(earth_rate, S.velocity);
    readings.row(0)[i] = S.angular_velocity + unrotate(S.pose.rotation, earth_rate);
    readings.row(1)[i] = unrotate(S.pose.rotation, force);
    readings.row(2)[i] = roll_pitch_yaw(R_RW * S.pose.rotation);
  }
}

// Returns x, y, z and w.
inline std::array<double, 4> quaternion(Vector roll_pitch_yaw) {
  const auto [r, p, y] = .5 * roll_pitch_yaw;
  const double cc = std::cos(r) * std::cos(y), cs = std::cos(r) * std::sin(y), cp = std::cos(p);
  const double sc = std::sin(r) * std::cos(y), ss = std::sin(r) * std::sin(y), sp = std::sin(p);
  return {cp * sc - sp * cs, cp * ss + sp * cc, cp * cs - sp * sc, cp * cc + sp * ss};
}
