// The world's step for Python: forward kinematics, drives, the ground beneath them, and the bounds
// which tell that shapes cannot touch yet. `native.pyi` says what each function does.

#pragma once

#include <pybind11/complex.h>

#include <algorithm>
#include <limits>

#include "arrays.hpp"
#include "motion/roller.hpp"
#include "truth/bindings.hpp"

namespace motion {

using truth::load, truth::WIDTH;
constexpr double INF = std::numeric_limits<double>::infinity();

inline double norm(Vector v) { return std::sqrt(dot(v, v)); }

inline py::ssize_t checked(std::int64_t index, py::ssize_t count) {
  if (index < 0 || index >= count) throw py::index_error("no such body, joint or shape");
  return index;
}

// An array that a kernel writes to, as a list of T. A converted copy would not do.
template <typename T>
struct Output {
  Floats array;
  char* data = reinterpret_cast<char*>(array.mutable_data());

  Output(py::handle given, const char* name, std::initializer_list<py::ssize_t> shape)
      : array(Floats::check_(given) ? py::reinterpret_borrow<Floats>(given)
                                    : throw py::type_error(std::string(name) + " is no output")) {
    require_shape(array, name, shape);
  }
  void store(py::ssize_t index, const T& value) {
    std::memcpy(data + index * sizeof(T), &value, sizeof(T));
  }
};

struct Mount {
  Pose pose;
  Vector slide, turn;  // the joint's axis is one of these
};

inline Floats compose(const Floats& roots, const Floats& joints, const Ints& tree,
                      const Floats& mounts) {
  require_shape(tree, "tree", {ANY, 2});
  const py::ssize_t count = tree.shape(0);
  require_shape(mounts, "mounts", {count, WIDTH<Mount>});
  require_shape(roots, "roots", {ANY, count, WIDTH<State>});
  require_shape(joints, "joints", {roots.shape(0), ANY, WIDTH<Joint>});
  Floats result({roots.shape(0), count, WIDTH<State>});
  State* bodies = reinterpret_cast<State*>(result.mutable_data());
  for (py::ssize_t instant = 0; count && instant < roots.shape(0); ++instant, bodies += count) {
    for (py::ssize_t i = 0; i < count; ++i) {
      const std::int64_t parent = tree.data()[2 * i], column = tree.data()[2 * i + 1];
      const auto [X_PM, slide, turn] = load<Mount>(mounts, i);
      State state = load<State>(roots, instant * count + i);
      if (column >= 0) {
        const py::ssize_t width = joints.shape(1);
        const auto [x, v, a] = load<Joint>(joints, instant * width + checked(column, width));
        state = {{x * slide, rotation_about(x * turn)}, v * slide, a * slide, v * turn, a * turn};
      }
      state = state.seen_from(X_PM);
      bodies[i] = parent < 0 ? state : bodies[checked(parent, i)].carry(state);
    }
  }
  return result;
}

inline void roll(const py::list& rollers, Time time, int side, py::handle roots,
                 py::handle joints) {
  Output<State> states(roots, "roots", {2, ANY, WIDTH<State>});
  Output<Joint> angles(joints, "joints", {2, ANY, WIDTH<Joint>});
  const py::ssize_t rows = states.array.shape(1), columns = angles.array.shape(1);
  for (const py::handle each : rollers) {
    Roller& roller = each.cast<Roller&>();
    roller.advance(time);
    const State root = roller.axle().at(roller.X_AR).seen_from(roller.X_MG);
    states.store(checked(side, 2) * rows + checked(roller.body, rows), root);
    for (const Wheel& wheel : roller.wheels) {
      const auto [x, v, a] = roller.turning(wheel, time);
      const Joint joint{wheel.offset + wheel.gain * x, wheel.gain * v, wheel.gain * a};
      const bool exists = wheel.column >= 0 && wheel.column < columns;
      angles.store(side * columns + checked(exists ? wheel.column : -1, columns), joint);
    }
  }
}

// A triangle or a plane. Each of these is linear in x and y, and given by its three coefficients.
struct Surface {
  Rotation weights;  // barycentric, by rows
  Vector height;
};

inline py::tuple probe(const Floats& surfaces, const Floats& probes, Complex centre,
                       Complex forward, Complex left, double height, Complex gradient,
                       double ceiling) {
  require_shape(surfaces, "surfaces", {ANY, 4, 3}), require_shape(probes, "probes", {ANY, 2});
  const py::ssize_t count = probes.shape(0);
  Floats result({surfaces.shape(0), count});
  double* heights = result.mutable_data();
  double unevenness = 0;
  for (py::ssize_t i = 0; i < count; ++i) {
    const Complex own = load<Complex>(probes, i), offset = own.real() * forward + own.imag() * left;
    const Vector place{centre.real() + offset.real(), centre.imag() + offset.imag(), 1};
    const double level = height + offset.real() * gradient.real() + offset.imag() * gradient.imag();
    double highest = -INF;
    for (py::ssize_t j = 0, n = surfaces.shape(0); j < n; ++j) {
      const Surface surface = load<Surface>(surfaces, j);
      const auto [a, b, c] = surface.weights * place;
      const bool extends = a >= -1e-9 && b >= -1e-9 && c >= -1e-9;
      const double above = extends ? dot(surface.height, place) - level : -INF;
      heights[j * count + i] = above;
      if (above <= ceiling) highest = std::max(highest, above);
    }
    unevenness = std::max(unevenness, std::abs(highest));
  }
  return py::make_tuple(result, unevenness);
}

struct Shape {
  Pose offset;  // on its body
  double radius;
};

inline double place_shapes(const Floats& bodies, const Ints& moving, const Floats& shapes,
                           py::handle poses, py::handle travel) {
  require_shape(bodies, "bodies", {ANY, WIDTH<State>}), require_shape(moving, "moving", {ANY, 2});
  require_shape(shapes, "shapes", {ANY, WIDTH<Shape>});
  Output<Pose> placed(poses, "poses", {shapes.shape(0), WIDTH<Pose>});
  Output<double> moved(travel, "travel", {shapes.shape(0)});
  double farthest = 0;
  for (py::ssize_t i = 0, count = moving.shape(0); i < count; ++i) {
    const py::ssize_t index = checked(moving.data()[2 * i], shapes.shape(0));
    const Pose X_WB = load<State>(bodies, checked(moving.data()[2 * i + 1], bodies.shape(0))).pose;
    const Shape shape = load<Shape>(shapes, index);
    const Pose old = load<Pose>(placed.array, index), now = X_WB * shape.offset;
    const Rotation &A = now.rotation, &B = old.rotation;
    const Vector x = A.x - B.x, y = A.y - B.y, z = A.z - B.z;
    const double chord = std::sqrt((dot(x, x) + dot(y, y) + dot(z, z)) / 2);  // of the turn
    const double shift = norm(now.position - old.position);
    placed.store(index, now), moved.store(index, shift + shape.radius * chord);
    farthest = std::max(farthest, shift);
  }
  return farthest;
}

inline py::tuple sweep_shapes(const Floats& bodies, const Floats& before, double span,
                              const Ints& moving, const Floats& arms, py::handle travel) {
  require_shape(bodies, "bodies", {ANY, ANY, WIDTH<State>});
  const py::ssize_t instants = bodies.shape(0), count = bodies.shape(1);
  require_shape(before, "before", {count, WIDTH<State>}), require_shape(moving, "moving", {ANY, 2});
  require_shape(arms, "arms", {ANY});
  Output<double> moved(travel, "travel", {arms.size()});
  std::vector<std::array<double, 2>> sweeps(count);  // how far each body may shift, and turn
  double jump = 0, farthest = 0;
  for (py::ssize_t i = 0; i < count && instants; ++i) {
    double most[4] = {};  // the squares of the velocities and accelerations
    for (py::ssize_t k = 0; k < 4 * instants; ++k) {
      const Vector rate = load<Vector>(bodies, (k / 4 * count + i) * 8 + 4 + k % 4);
      most[k % 4] = std::max(most[k % 4], dot(rate, rate));
    }
    for (int k : {0, 1}) {
      sweeps[i][k] = span * (std::sqrt(most[2 * k]) + span / 2 * std::sqrt(most[2 * k + 1]));
    }
    for (py::ssize_t k = i * WIDTH<State>, end = k + WIDTH<Pose>; k < end; ++k) {
      jump = std::max(jump, std::abs(load<double>(bodies, k) - load<double>(before, k)));
    }
  }
  for (py::ssize_t i = 0, n = moving.shape(0); i < n; ++i) {
    const py::ssize_t index = checked(moving.data()[2 * i], arms.size());
    const auto [shift, turn] = sweeps[checked(moving.data()[2 * i + 1], count)];
    const double distance = shift + turn * load<double>(arms, index);
    moved.store(index, distance);
    farthest = std::max(farthest, distance);
  }
  return py::make_tuple(farthest, jump);
}

inline double shrink_gaps(py::handle bounds, const Ints& pairs, const Floats& harmless,
                          const Floats& travel) {
  require_shape(pairs, "pairs", {2, ANY}), require_shape(travel, "travel", {ANY});
  const py::ssize_t count = pairs.shape(1), shapes = travel.size();
  require_shape(harmless, "harmless", {count});
  Output<double> gaps(bounds, "bounds", {count});
  const auto moved = [&](auto i) { return load<double>(travel, checked(pairs.data()[i], shapes)); };
  double least = INF;
  for (py::ssize_t i = 0; i < count; ++i) {
    const double closing = moved(i) + moved(count + i), gap = load<double>(gaps.array, i) - closing;
    gaps.store(i, gap);
    if (closing > load<double>(harmless, i)) least = std::min(least, gap);
  }
  return least;
}

struct Box {
  Vector low, high;
  double top;  // the height in the world of what it holds
};

inline py::tuple nearest_box(const Floats& boxes, const Floats& point, double floor) {
  require_shape(boxes, "boxes", {ANY, WIDTH<Box>}), require_shape(point, "point", {3});
  const Vector p = load<Vector>(point);
  const auto outside = [](double below, double above) { return std::max({below, above, 0.}); };
  double least = INF, ignored = -INF;
  for (py::ssize_t i = 0, count = boxes.shape(0); i < count; ++i) {
    const auto [low, high, top] = load<Box>(boxes, i);
    const Vector a = low - p, b = p - high;
    const Vector gap{outside(a.x, b.x), outside(a.y, b.y), outside(a.z, b.z)};
    if (top > floor) least = std::min(least, dot(gap, gap));
    if (top <= floor) ignored = std::max(ignored, top);
  }
  return py::make_tuple(std::sqrt(least), ignored);
}

// Makes arrays read-only, as NumPy's `setflags` does one at a time and far more slowly.
inline void freeze(const py::args& arrays) {
  for (const py::handle each : arrays) {
    if (!py::isinstance<py::array>(each)) throw py::type_error("only an array can be frozen");
    py::detail::array_proxy(each.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  }
}

// Reads a whole array as one T.
template <typename T>
T whole(const Floats& array) {
  if (array.size() != WIDTH<T>) throw py::value_error("an argument has the wrong size");
  return load<T>(array);
}

inline Roller new_roller(std::int64_t body, const Floats& wheels, const Floats& response,
                         double wheelbase, double tick, const Floats& X_AR) {
  require_shape(wheels, "wheels", {ANY, WIDTH<Wheel>});
  Roller roller{};
  for (py::ssize_t i = 0; i < wheels.shape(0); ++i) roller.wheels.push_back(load<Wheel>(wheels, i));
  roller.body = body, roller.wheelbase = wheelbase, roller.tick = tick;
  roller.response = whole<Rotation>(response), roller.X_AR = whole<Pose>(X_AR);
  return roller;
}

}  // namespace motion

inline void bind_motion(py::module_& module) {
  using namespace motion;
  module.def("compose", compose).def("roll", roll).def("probe", probe);
  module.def("place_shapes", place_shapes).def("sweep_shapes", sweep_shapes);
  module.def("shrink_gaps", shrink_gaps).def("nearest_box", nearest_box).def("freeze", freeze);
  py::class_<Roller> roller(module, "Roller");
  roller.def(py::init(&new_roller)).def("travel", &Roller::travel);
  roller.def_readwrite("time", &Roller::time).def_readwrite("tick_began", &Roller::tick_began);
  roller.def("mount", [](Roller& self, const Floats& X_MG) { self.X_MG = whole<Pose>(X_MG); });
  roller.def("follow", [](Roller& self, const Floats& q) { self.ground = whole<Spline>(q); });
  roller.def("grip", [](Roller& self, const Floats& rows) {
    self.grip = whole<std::array<Spline, 3>>(rows);
  });
  roller.def("put", [](Roller& self, Complex place, double climb, double heading) {
    self.position = {place.real(), place.imag(), climb}, self.heading = heading;
  });
  roller.def("ramp", [](Roller& self, Complex v, double turn, Complex a, double turn_rate) {
    self.ramps = {{v.real(), v.imag(), turn}, {a.real(), a.imag(), turn_rate}};
    self.ramps_began = self.time;
  });
  roller.def("rolled", [](const Roller& self) {
    const auto [v, a] = self.rolled(self.time);
    return py::make_tuple(Complex(v.x, v.y), v.z, Complex(a.x, a.y), a.z);
  });
  roller.def("axle", [](const Roller& self) {
    const Vector p = self.position, v = self.twist(self.time).speed;
    const Vector plane = self.plane(self.time).value;
    return py::make_tuple(Complex(p.x, p.y), p.z, self.heading, Complex(v.x, v.y), v.z,
                          Complex(plane.x, plane.y), plane.z);
  });
  roller.def("axle_state", [](const Roller& self) {
    return truth::tabulate(1, [&](py::ssize_t) { return self.axle(); });
  });
}
