// The numbers of Python's `History`, in which any body or joint can be evaluated at any time.
// At a knot or a corner, a query gives the value just before it.

#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <tuple>
#include <vector>

#include "truth/state.hpp"

// The polynomial c0 + c1·t + c2·t² + c3·t³ that has given values and slopes at both ends.
template <typename T>
struct Cubic {
  T c0, c1, c2, c3;

  Cubic(T first, T slope, T last, T last_slope, double span) : c0(first), c1(slope) {
    const T mean = (last - first) / span, bend = slope + last_slope - 2 * mean;
    c2 = (mean - slope - bend) / span;
    c3 = bend / (span * span);
  }
  T value(double t) const { return c0 + t * (c1 + t * (c2 + t * c3)); }
  T slope(double t) const { return c1 + t * (2 * c2 + 3 * t * c3); }
  T integral(double t) const { return t * (c0 + t * (.5 * c1 + t * (1. / 3 * c2 + t / 4 * c3))); }
};

// A body's motion within a smooth piece, from its states at both ends, `span` seconds apart. `t`
// counts seconds from the start. Accelerations come from the motion's own, never from positions.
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

// An instant within a segment at which the acceleration of one body or joint jumps.
template <typename T>
struct Corner {
  Time time;
  Row row;
  T before, after;
};
template <typename T>
using Corners = std::vector<std::tuple<Time, Row, View<const T>>>;  // as Python gives them

// A span of time in which one body or joint moves smoothly, and its states at both ends.
template <typename T>
struct Piece {
  Time start, end;
  T first, last;
};

// All bodies, all joints or all levels of one kind, during a segment.
template <typename T>
struct Rows {
  Time start, end;
  std::vector<T> ends;  // every row at the start, and then every row at the end
  std::vector<Corner<T>> corners;

  Rows(Time start, Time end, View<const T> both, const Corners<T>& given = {})
      : start(start), end(end), ends(both.begin(), both.end()) {
    require(both.rows == 2, "an array of the segment has the wrong shape");
    for (const auto& [time, row, side] : given) corners.push_back({time, row, side[0], side[1]});
  }

  Piece<T> piece(Row row, Time time) const {
    const View<const T> both{ends.data(), 2, ends.size() / 2};
    Piece<T> found{start, end, both.row(0)[row], both.row(1)[row]};
    for (const auto& [at, own, before, after] : corners) {
      if (own != row || at <= found.start || at >= found.end) continue;
      if (at < time) found = {at, found.end, after, found.last};
      if (at >= time) found = {found.start, at, found.first, before};
    }
    return found;
  }
};

struct Segment {
  Rows<State> bodies;
  Rows<Joint> joints;
  std::array<Rows<double>, 3> levels;  // the environment, clocks and gauges, which are linear
};

struct Timeline {
  std::deque<Segment> segments;  // each begins where the one before it ends

  void append(Time start, Time end, View<const State> bodies, const Corners<State>& body_corners,
              View<const Joint> joints, const Corners<Joint>& joint_corners,
              View<const double> environment, View<const double> clocks,
              View<const double> gauges) {
    const bool follows = segments.empty() || segments.back().bodies.end == start;
    require(follows && 0 <= start && start < end, "the segment does not follow");
    segments.push_back({{start, end, bodies, body_corners},
                        {start, end, joints, joint_corners},
                        {{{start, end, environment}, {start, end, clocks}, {start, end, gauges}}}});
  }

  void drop(std::size_t count) {
    while (count-- && !segments.empty()) segments.pop_front();
  }

  const Segment& segment(Time time) const {
    const auto found = std::partition_point(segments.begin(), segments.end(),
                                            [=](const Segment& s) { return s.bodies.end < time; });
    if (found != segments.end() && time >= found->bodies.start) return *found;
    throw std::invalid_argument("truth from " + std::to_string(time) + " ns is not in the history");
  }

  // Writes the positions and the velocities of some joints, each (times, rows).
  void joints(View<const Row> rows, View<const Time> times, View<double> positions,
              View<double> velocities) const {
    for (std::size_t i = 0; i < times.size() * rows.size(); ++i) {
      const Time time = times[i / rows.size()];
      const auto [start, end, a, b] = segment(time).joints.piece(rows[i % rows.size()], time);
      const double span = seconds(start, end), t = seconds(start, time);
      positions[i] = Cubic(a.position, a.velocity, b.position, b.velocity, span).value(t);
      velocities[i] = Cubic(a.velocity, a.acceleration, b.velocity, b.acceleration, span).value(t);
    }
  }

  double level(std::size_t kind, Row row, Time time) const {
    const auto [start, end, first, last] = segment(time).levels.at(kind).piece(row, time);
    return first + (last - first) / seconds(start, end) * seconds(start, time);
  }
};

// One body's motion in the world, or `STATIC`'s. It keeps its latest piece, so neighbouring times
// are cheap, and each thread needs its own. A time or row that the timeline lacks throws.
class BodyPath {
 public:
  BodyPath(const Timeline& timeline, Row body) : timeline_(timeline), body_(body) {}

  Pose pose(Time time) { return seek(time) ? curve_.pose(seconds(start_, time)) : Pose{}; }
  State state(Time time) { return seek(time) ? curve_.state(seconds(start_, time)) : State{}; }

 private:
  bool seek(Time time) {  // returns whether the body is one that can move
    if (body_ != STATIC && (time <= start_ || time > end_)) {
      const Piece<State> piece = timeline_.segment(time).bodies.piece(body_, time);
      start_ = piece.start;
      end_ = piece.end;
      curve_ = BodyCurve(piece.first, piece.last, seconds(start_, end_));
    }
    return body_ != STATIC;
  }

  const Timeline& timeline_;
  Row body_;
  Time start_ = 0, end_ = 0;
  BodyCurve curve_{{}, {}, 1};
};
