// A drive that rolls in a tilting plane, in closed form, with exact derivatives for an IMU.
//
// Python decides what happens, as `bm_sensors/world/drive/` describes: the controller's ramps, and
// in each tick the next point of the splines of the ground and the grip. This file says where
// that has led at any time. The *axle* is the point on the ground that the drive turns about.

#pragma once

#include <array>
#include <complex>
#include <functional>
#include <vector>

#include "truth/state.hpp"

using Complex = std::complex<double>;  // a point in a plane: forward is real, and left imaginary

// What a value gains in `t` seconds, if its rate is the cubic with these ends and these slopes.
template <typename T>
T integral(double t, T rate, T slope, T last_rate, T last_slope) {
  return t / 2 * (rate + last_rate) + t * t / 12 * (slope - last_slope);
}

struct Curve {
  Vector value, rate, second;  // with two derivatives by time
};

// A uniform cubic B-spline, whose points are one tick apart. The last belongs to two ticks ahead.
struct Spline {
  Vector a, b, c, d;

  Curve at(double t, double tick) const {
    const Vector bend = a - 2 * b + c, rate = (c - a) / (2 * tick), second = bend / (tick * tick);
    const Vector third = (d - a + 3 * (b - c)) / (tick * tick * tick);
    return {b + bend / 6 + t * (rate + t * (.5 * second + t / 6 * third)),
            rate + t * (second + t / 2 * third), second + t * third};
  }
};

using Grip = std::array<Spline, 3>;  // the rows of the matrix from a rolled twist to the true one

struct Twist {
  Vector speed, acceleration;  // each forward, to the left, and about the vertical
};

// A joint that follows a wheel or the steering, and is at offset + gain · (their angle). It is a
// row of the table that Python gives, so all its fields are doubles.
struct Wheel {
  double column, offset, gain;
  double is_steered, is_pivot;  // a wheel that turns with the steering; a steering joint
  Complex hub;                  // from the axle
  double roller, radius;        // `roller` is how much a mecanum wheel rolls for a move to the left
  double angle;
};

// The frame that is level but for being turned the shortest way to the normal n of the ground,
// given the tilt q = (nx + i·ny) / (1 + nz). Its Gibbs vector is i·q.
inline State tilted_frame(const Curve& tilt) {
  const auto gibbs = [](Vector q) { return Vector{-q.y, q.x, 0}; };
  const Vector g = gibbs(tilt.value), rate = gibbs(tilt.rate), second = gibbs(tilt.second);
  const double scale = 2 / (1 + dot(g, g));
  const auto row = [&](Vector unit) { return unit + scale * cross(g, cross(g, unit) - unit); };
  State frame;
  frame.pose.rotation = {row({1, 0, 0}), row({0, 1, 0}), row({0, 0, 1})};
  frame.angular_velocity = scale * (rate - cross(g, rate));
  frame.angular_acceleration =
      scale * (second - cross(g, second) - dot(g, rate) * frame.angular_velocity);
  return frame;
}

struct Roller {
  Row body;  // of the root link
  std::vector<Wheel> wheels;
  Rotation response;  // the matrix from a commanded twist to the one that the wheels roll
  double wheelbase;   // of a car, whose third ramp is a steering angle; else 0
  double tick;        // seconds
  Pose X_AR, X_MG{};  // the root link on the axle, and the level frame G on the drive's mount

  Time time = 0, ramps_began = 0, tick_began = 0;
  Twist ramps{};    // the commanded values as they began, and their constant rates
  Spline ground{};  // of the tilt as x and y, and of the heave as z
  Grip grip{};
  Vector position{};  // of the axle in G, without the heave
  double heading = 0;

  void ramp(Complex velocity, double turn, Complex rate, double turn_rate) {
    ramps = {{velocity.real(), velocity.imag(), turn}, {rate.real(), rate.imag(), turn_rate}};
    ramps_began = time;
  }

  Twist commanded(Time at) const {
    return {ramps.speed + seconds(ramps_began, at) * ramps.acceleration, ramps.acceleration};
  }

  // The curvature of a car's path, with two derivatives.
  std::array<double, 3> curvature(Time at) const {
    const double tangent = std::tan(commanded(at).speed.z), rate = ramps.acceleration.z;
    const double change = (1 + tangent * tangent) * rate / wheelbase;
    return {tangent / wheelbase, change, 2 * tangent * change * rate};
  }

  // The twist that the wheels would give on perfect grip.
  Twist rolled(Time at) const {
    Vector v = response * commanded(at).speed, a = response * ramps.acceleration;
    if (wheelbase != 0) {
      const auto [bend, change, second] = curvature(at);
      v.z = v.x * bend;
      a.z = a.x * bend + v.x * change;
    }
    return {v, a};
  }

  // The twist over the ground.
  Twist twist(Time at) const {
    const double t = seconds(tick_began, at);
    const Curve x = grip[0].at(t, tick), y = grip[1].at(t, tick), z = grip[2].at(t, tick);
    const Rotation gain{x.value, y.value, z.value}, change{x.rate, y.rate, z.rate};
    const auto [v, a] = rolled(at);
    return {gain * v, gain * a + change * v};
  }

  Curve plane(Time at) const { return ground.at(seconds(tick_began, at), tick); }

  // The axle's state without the heave, at the present position and heading.
  State gliding(Time at, const Twist& twist) const {
    const auto [v, a] = twist;
    const double cos = std::cos(heading), sin = std::sin(heading);
    const Pose facing{{}, {{cos, -sin, 0}, {sin, cos, 0}, {0, 0, 1}}};
    State axle = tilted_frame(plane(at)).carry({facing, {}, {}, {0, 0, v.z}, {0, 0, a.z}});
    const Vector along{v.x, v.y, 0}, swing = cross(axle.angular_velocity, along);
    axle.pose.position = position;
    axle.velocity = axle.pose.rotation * along;
    axle.acceleration = axle.pose.rotation * (Vector{a.x, a.y, 0} + swing);
    return axle;
  }

  // The axle's present state in G.
  State axle() const {
    State axle = gliding(time, twist(time));
    const Curve heave = plane(time);
    axle.pose.position.z += heave.value.z;
    axle.velocity.z += heave.rate.z;
    axle.acceleration.z += heave.second.z;
    return axle;
  }

  // The angle of a wheel as of the present, or of the steering, and their rates at a time.
  Joint turning(const Wheel& wheel, Time at) const {
    // The steering holds a car on its arc, so each of its wheels rolls as its hub moves.
    const auto [v, a] = wheelbase != 0 ? rolled(at) : commanded(at);
    if (wheel.is_steered == 0 && wheel.is_pivot == 0) {
      const Vector rim{1, wheel.roller, wheel.roller * wheel.hub.real() - wheel.hub.imag()};
      return {wheel.angle, dot(rim, v) / wheel.radius, dot(rim, a) / wheel.radius};
    }
    const auto [bend, change, second] = curvature(at);
    const Complex swing = Complex(0, 1) * wheel.hub;
    const Complex course = 1. + bend * swing;  // the hub's velocity, for a unit forward speed
    const Complex share = swing / course, growth = share * change;
    if (wheel.is_pivot != 0) {
      return {std::arg(course), growth.imag(), (share * second - growth * growth).imag()};
    }
    const double scale = std::abs(course) / wheel.radius;
    return {wheel.angle, v.x * scale, (a.x + v.x * growth.real()) * scale};
  }

  void advance(Time end) {
    if (end == time) return;
    const double t = seconds(time, end);
    const Twist first = twist(time), last = twist(end);
    const State from = gliding(time, first);
    heading += integral(t, first.speed, first.acceleration, last.speed, last.acceleration).z;
    const State to = gliding(end, last);
    position =
        position + integral(t, from.velocity, from.acceleration, to.velocity, to.acceleration);
    for (Wheel& wheel : wheels) {
      const Joint a = turning(wheel, time), b = turning(wheel, end);
      wheel.angle += integral(t, a.velocity, a.acceleration, b.velocity, b.acceleration);
    }
    time = end;
  }

  // The farthest that a point within `extent` of the axle can move in `t` seconds, if the ground
  // adds `sway` to the turn rate, and the point is within `arm` of the joints that carry it.
  double travel(double t, double extent, double sway, double arm) const {
    const auto [v, a] = twist(time);
    double speed = std::hypot(v.x, v.y) + std::hypot(a.x, a.y) * t;
    const double turn_rate = std::abs(v.z) + std::abs(a.z) * t;
    if (speed != 0 || turn_rate != 0) speed += (turn_rate + sway) * extent;
    for (const Wheel& wheel : wheels) {
      const Joint joint = arm > 0 ? turning(wheel, time) : Joint{};
      speed += arm * (std::abs(joint.velocity) + std::abs(joint.acceleration) * t) *
               std::abs(wheel.gain);
    }
    return speed * t;
  }
};

// Moves drives on to a time, and writes their states to the row `side` of `roots` and `joints`.
inline void roll(const std::vector<std::reference_wrapper<Roller>>& rollers, Time time,
                 std::size_t side, View<State> roots, View<Joint> joints) {
  for (Roller& roller : rollers) {
    roller.advance(time);
    roots.row(side)[roller.body] = roller.axle().at(roller.X_AR).seen_from(roller.X_MG);
    for (const Wheel& wheel : roller.wheels) {
      const auto [x, v, a] = roller.turning(wheel, time);
      const Row column = std::abs(wheel.column) < joints.columns ? wheel.column : -1;
      joints.row(side)[column] = {wheel.offset + wheel.gain * x, wheel.gain * v, wheel.gain * a};
    }
  }
}
