// Truth for Python: `bm_sensors.truth.state` and `bm_sensors.truth.history` call these.

#pragma once

#include <cstring>

#include "arrays.hpp"
#include "truth/inertial.hpp"
#include "truth/timeline.hpp"

namespace truth {

template <typename T>
constexpr py::ssize_t WIDTH = sizeof(T) / sizeof(double);

// Reads an array as a list of T, such as State. The caller has checked its shape.
template <typename T>
T load(const Floats& array, py::ssize_t index = 0) {
  T value;
  std::memcpy(static_cast<void*>(&value), array.data() + index * WIDTH<T>, sizeof value);
  return value;
}

inline Pose load_pose(const Floats& position, const Floats& rotation) {
  require_shape(position, "position", {3}), require_shape(rotation, "rotation", {3, 3});
  return {load<Vector>(position), load<Rotation>(rotation)};
}

// Returns an array whose row i holds the numbers of `make(i)`.
template <typename Make>
Floats tabulate(py::ssize_t count, Make make) {
  using T = decltype(make(0));
  Floats table({count, WIDTH<T>});
  T* rows = reinterpret_cast<T*>(table.mutable_data());
  for (py::ssize_t i = 0; i < count; ++i) rows[i] = make(i);
  return table;
}

// Returns an array with a row `make(time)` for each time.
template <typename Make>
Floats at_times(const Ints& times, Make make) {
  require_shape(times, "times", {ANY});
  return tabulate(times.size(), [&](py::ssize_t i) { return make(times.data()[i]); });
}

template <typename T>
Rows<T> load_rows(Time start, Time end, const Floats& ends,
                  const py::tuple& corners = py::tuple()) {
  if (ends.ndim() < 2 || ends.shape(0) != 2 || (WIDTH<T> > 1 && ends.ndim() != 3) ||
      (WIDTH<T> > 1 && ends.shape(2) != WIDTH<T>)) {
    throw py::value_error("an array of the segment has the wrong shape");
  }
  Rows<T> rows{start, end, std::vector<T>(ends.size() / WIDTH<T>), {}};
  std::copy_n(ends.data(), ends.size(), reinterpret_cast<double*>(rows.ends.data()));
  for (const py::handle corner : corners) {
    const auto [time, row, sides] = corner.cast<std::tuple<Time, std::int64_t, Floats>>();
    require_shape(sides, "a corner", {2, WIDTH<T>});
    rows.corners.push_back({time, row, load<T>(sides, 0), load<T>(sides, 1)});
  }
  return rows;
}

inline void append(Timeline& timeline, Time start, Time end, const Floats& bodies,
                   const py::tuple& body_corners, const Floats& joints,
                   const py::tuple& joint_corners, const Floats& environment, const Floats& clocks,
                   const Floats& gauges) {
  const bool follows = timeline.segments.empty() || timeline.segments.back().bodies.end == start;
  if (!follows || start < 0 || end <= start) throw py::value_error("the segment does not follow");
  timeline.segments.push_back(
      {load_rows<State>(start, end, bodies, body_corners),
       load_rows<Joint>(start, end, joints, joint_corners),
       {load_rows<double>(start, end, environment), load_rows<double>(start, end, clocks),
        load_rows<double>(start, end, gauges)}});
}

// Returns the positions and the velocities, each (times, rows).
inline py::tuple joints(const Timeline& timeline, const Ints& rows, const Ints& times) {
  require_shape(rows, "rows", {ANY}), require_shape(times, "times", {ANY});
  Floats positions({times.size(), rows.size()}), velocities({times.size(), rows.size()});
  for (py::ssize_t i = 0, count = rows.size(); i < times.size() * count; ++i) {
    const Joint joint = timeline.joint(rows.data()[i % count], times.data()[i / count]);
    positions.mutable_data()[i] = joint.position, velocities.mutable_data()[i] = joint.velocity;
  }
  return py::make_tuple(positions, velocities);
}

// Returns the gyro, accelerometer and angles, with a row for each IMU and time. See `native.pyi`.
inline py::tuple imus(const Timeline& timeline, const Ints& bodies, const Floats& units,
                      const Ints& times) {
  require_shape(units, "units", {bodies.size(), WIDTH<Imu>}), require_shape(times, "times", {ANY});
  const py::ssize_t count = times.size(), rows = bodies.size() * count;
  Floats gyro({rows, WIDTH<Vector>}), accel({rows, WIDTH<Vector>});
  Floats angles = tabulate(rows, [&](py::ssize_t i) {
    const Time time = times.data()[i % count];
    const auto [X_BS, R_RW, earth_rate, g0, loss] = load<Imu>(units, i / count);
    const State S = BodyPath(timeline, bodies.data()[i / count]).state(time).at(X_BS);
    const double g = std::isnan(g0) ? timeline.level(0, 0, time) : g0 - loss * S.pose.position.z;
    const auto [rate, force] = inertial(S, g, earth_rate);
    std::memcpy(gyro.mutable_data(i), &rate, sizeof rate);
    std::memcpy(accel.mutable_data(i), &force, sizeof force);
    return roll_pitch_yaw(R_RW * S.pose.rotation);
  });
  return py::make_tuple(gyro, accel, angles);
}

}  // namespace truth

inline void bind_truth(py::module_& module) {
  using namespace truth;
  using Row = std::int64_t;
  module.def("carry", [](const Floats& parents, const Floats& children) {
    require_shape(parents, "parents", {ANY, WIDTH<State>});
    require_shape(children, "children", {parents.shape(0), WIDTH<State>});
    return tabulate(parents.shape(0), [&](py::ssize_t i) {
      return load<State>(parents, i).carry(load<State>(children, i));
    });
  });
  module.def("interpolate", [](const Floats& ends, const Floats& spans, const Ints& pieces,
                               const Floats& t) {
    require_shape(ends, "ends", {ANY, 2, WIDTH<State>}),
        require_shape(spans, "spans", {ends.shape(0)});
    require_shape(pieces, "pieces", {ANY}), require_shape(t, "t", {pieces.size()});
    return tabulate(t.size(), [&](py::ssize_t i) {
      const Row piece = pieces.data()[i];
      if (piece < 0 || piece >= spans.size()) throw py::index_error("no such piece");
      const State first = load<State>(ends, 2 * piece), last = load<State>(ends, 2 * piece + 1);
      return BodyCurve(first, last, load<double>(spans, piece)).state(load<double>(t, i));
    });
  });
  module.def("quaternions", [](const Floats& angles) {
    require_shape(angles, "angles", {ANY, 3});
    return tabulate(angles.shape(0), [&](Row i) { return quaternion(load<Vector>(angles, i)); });
  });
  py::class_<Timeline> timeline(module, "Timeline");
  timeline.def(py::init()).def("append", append).def("joints", joints).def("imus", imus);
  timeline.def("drop", [](Timeline& self, std::size_t count) {
    while (count-- && !self.segments.empty()) self.segments.pop_front();
  });
  timeline.def("poses", [](const Timeline& self, Row body, const Floats& p_BS, const Floats& R_BS,
                           const Ints& times) {
    BodyPath path(self, body);
    const Pose X_BS = load_pose(p_BS, R_BS);
    return at_times(times, [&](Time time) { return path.pose(time) * X_BS; });
  });
  timeline.def("states", [](const Timeline& self, Row body, const Floats& p_BS, const Floats& R_BS,
                            const Ints& times) {
    BodyPath path(self, body);
    const Pose X_BS = load_pose(p_BS, R_BS);
    return at_times(times, [&](Time time) { return path.state(time).at(X_BS); });
  });
  timeline.def("bodies", [](const Timeline& self, Time time) {
    const Row count = self.segment(time).bodies.count();
    return tabulate(count + 1,
                    [&](Row i) { return BodyPath(self, i < count ? i : STATIC).state(time); });
  });
  timeline.def("levels", [](const Timeline& self, std::size_t kind, Row row, const Ints& times) {
    if (kind > 2) throw py::index_error("no such kind of level");
    return at_times(times, [&](Time time) { return self.level(kind, row, time); });
  });
}
