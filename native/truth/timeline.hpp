// The numbers of Python's `History`, in which any body or joint can be evaluated at any time.
// Times are scenario nanoseconds. At a knot or a corner, a query gives the value just before it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "truth/curves.hpp"

namespace truth {

using Time = std::int64_t;
constexpr std::int64_t STATIC = -1;  // the row of the world itself

inline double seconds(Time from, Time to) { return static_cast<double>(to - from) / 1e9; }

// An instant within a segment at which the acceleration of one body or joint jumps.
template <typename T>
struct Corner {
  Time time;
  std::int64_t row;
  T before, after;
};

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

  std::int64_t count() const { return static_cast<std::int64_t>(ends.size() / 2); }

  Piece<T> piece(std::int64_t row, Time time) const {
    if (row < 0 || row >= count()) throw std::out_of_range("no row " + std::to_string(row));
    Piece<T> found{start, end, ends[row], ends[count() + row]};
    for (const Corner<T>& corner : corners) {
      if (corner.row != row || corner.time <= found.start || corner.time >= found.end) continue;
      if (corner.time < time) found.start = corner.time, found.first = corner.after;
      if (corner.time >= time) found.end = corner.time, found.last = corner.before;
    }
    return found;
  }
};

struct Segment {
  Rows<State> bodies;
  Rows<Joint> joints;
  Rows<double> levels[3];  // the environment, the clocks and the gauges, which change linearly
};

struct Timeline {
  std::deque<Segment> segments;  // each begins where the one before it ends

  const Segment& segment(Time time) const {
    const auto found = std::partition_point(segments.begin(), segments.end(),
                                            [=](const Segment& s) { return s.bodies.end < time; });
    if (found != segments.end() && time >= found->bodies.start) return *found;
    throw std::invalid_argument("truth from " + std::to_string(time) + " ns is not in the history");
  }

  Joint joint(std::int64_t row, Time time) const {
    const auto [start, end, first, last] = segment(time).joints.piece(row, time);
    return interpolate(first, last, seconds(start, end), seconds(start, time));
  }

  double level(std::size_t kind, std::int64_t row, Time time) const {
    const auto [start, end, first, last] = segment(time).levels[kind].piece(row, time);
    return first + (last - first) / seconds(start, end) * seconds(start, time);
  }
};

// One body's motion in the world, or `STATIC`'s. It keeps its latest piece, so neighbouring times
// are cheap, and each thread needs its own. A time or row that the timeline lacks throws.
class BodyPath {
 public:
  BodyPath(const Timeline& timeline, std::int64_t body) : timeline_(timeline), body_(body) {}

  Pose pose(Time time) { return seek(time) ? curve_.pose(seconds(start_, time)) : Pose{}; }
  State state(Time time) { return seek(time) ? curve_.state(seconds(start_, time)) : State{}; }

 private:
  bool seek(Time time) {  // returns whether the body is one that can move
    if (body_ != STATIC && (time <= start_ || time > end_)) {
      const Piece<State> piece = timeline_.segment(time).bodies.piece(body_, time);
      start_ = piece.start, end_ = piece.end;
      curve_ = BodyCurve(piece.first, piece.last, seconds(start_, end_));
    }
    return body_ != STATIC;
  }

  const Timeline& timeline_;
  std::int64_t body_;
  Time start_ = 0, end_ = 0;
  BodyCurve curve_{{}, {}, 1};
};

}  // namespace truth
