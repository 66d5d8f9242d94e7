#include "caster/cast.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <optional>

#include "parallel.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace caster {
namespace {

using truth::Pose;
using truth::Vector;

template <typename T>
T read(const char* address) {
  T value;
  return std::memcpy(&value, address, sizeof value), value;
}

// Returns a box, counted from `origin`, that holds a part throughout some pieces of its motion.
Box swept_box(const Tree& tree, const std::vector<truth::Piece<truth::State>>& pieces,
              Vector origin) {
  const auto span = [&](Vector r) {
    return dot({std::abs(r.x), std::abs(r.y), std::abs(r.z)}, tree.half);
  };
  if (tree.infinite) return {Point{} - 1e9f, Point{} + 1e9f};
  const double radius = length(tree.centre) + length(tree.half);
  Box box;
  for (const auto& [start, end, a, b] : pieces) {
    // A cubic keeps between its four Bézier points. That bounds the position and the rate of turn.
    const double third = truth::seconds(start, end) / 3;
    const Vector spin = a.angular_velocity + third * a.angular_acceleration;
    const Vector later = b.angular_velocity - third * b.angular_acceleration;
    const double fastest =
        std::max({dot(spin, spin), dot(a.angular_velocity, a.angular_velocity), dot(later, later),
                  dot(b.angular_velocity, b.angular_velocity)});
    const double turn = 3 * third * std::sqrt(fastest);
    const truth::Rotation& R = a.pose.rotation;
    const Point half = point_of({span(R.x), span(R.y), span(R.z)}) +
                       float(1e-3 + radius * std::min(turn + turn * turn, 2.));
    const Vector p = a.pose.position, q = b.pose.position, shift = R * tree.centre - origin;
    for (const Vector place : {p, p + third * a.velocity, q - third * b.velocity, q}) {
      box.add({point_of(place + shift) - half, point_of(place + shift) + half});
    }
  }
  return box;
}

// How a query is cut into tiles, which are 8 packets of as many rays as a vector has lanes. Both
// are blocks of neighbouring rows and columns, as nearly square in angle as may be.
struct Tiling {
  std::vector<std::uint32_t> order;   // of the columns, with neighbours together
  std::size_t packet_width, width;    // in columns
  std::size_t height, across, count;  // a tile's rows, the tiles side by side, and all tiles

  Tiling(const Query& query, std::size_t lanes) : order(query.columns) {
    // Rays are near if they start together and point alike: 10 m counts as a radian.
    const auto place = [&](std::size_t row, std::size_t column, int axis) {
      const double start = query.in_world ? read<double>(query.origins.at(row, column, axis)) : 0;
      return read<float>(query.directions.at(row, column, axis)) + start / 10;
    };
    const std::size_t middle = query.rows / 2;
    std::iota(order.begin(), order.end(), 0);
    if (query.rows < 8 || !query.in_world) {
      std::vector<std::array<float, 3>> places(order.size());
      for (std::size_t i = 0; i < 3 * order.size(); ++i) {
        places[i / 3][i % 3] = std::fmax(place(middle, i / 3, i % 3), -FAR);  // which is no NaN
      }
      gather_neighbours(places, order.data(), order.size());
    }
    // The usual step from one ray to the next, as the median of five samples.
    const auto step = [&](bool down) {
      const std::size_t count = down ? query.rows : query.columns;
      float steps[5] = {};
      for (std::size_t i = 0; i < 15 && count > 1; ++i) {
        const std::size_t at = (count - 1) * (i / 3) / 5, column = order[order.size() / 2];
        const double gap =
            down ? place(at + 1, column, i % 3) - place(at, column, i % 3)
                 : place(middle, order[at + 1], i % 3) - place(middle, order[at], i % 3);
        steps[i / 3] += std::fmin(gap * gap, FAR);
      }
      std::sort(steps, steps + 5);
      return std::sqrt(steps[2]);
    };
    const float down = step(true), sideways = step(false);
    const auto widen = [&](std::size_t columns, std::size_t rays, std::size_t most) {
      const auto is_tall = [&] { return rays / columns * down > 1.8f * columns * sideways; };
      while (columns < std::min(most, query.columns) &&
             (rays / columns >= 2 * query.rows || is_tall())) {
        columns *= 2;
      }
      return columns;
    };
    packet_width = widen(1, lanes, lanes), width = widen(packet_width, 8 * lanes, 8 * packet_width);
    height = 8 * lanes / width, across = (query.columns + width - 1) / width;
    count = across * ((query.rows + height - 1) / height);
  }

  // Halves the columns along their widest axis again and again, at powers of two.
  static void gather_neighbours(const std::vector<std::array<float, 3>>& places,
                                std::uint32_t* columns, std::size_t count) {
    if (count <= 2) return;
    Box box;
    for (std::size_t i = 0; i < count; ++i) {
      const auto [x, y, z] = places[columns[i]];
      box.add({Point{x, y, z}, Point{x, y, z}});
    }
    const Point size = box.high - box.low;
    const int axis = size[0] > std::max(size[1], size[2]) ? 0 : size[1] > size[2] ? 1 : 2;
    std::size_t half = 1;
    while (2 * half < count) half *= 2;
    const auto before = [&](auto a, auto b) { return places[a][axis] < places[b][axis]; };
    if (!std::is_sorted(columns, columns + count, before)) {
      std::nth_element(columns, columns + half, columns + count, before);
    }
    gather_neighbours(places, columns, half);
    gather_neighbours(places, columns + half, count - half);
  }
};

// The same kernel is compiled for each instruction set, in a namespace of its own.
namespace baseline {
#define LANES 4
#include "caster/tiles.inc"
#undef LANES
}  // namespace baseline

#if defined(__x86_64__)
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2")
#endif
namespace avx2 {
#define LANES 8
#include "caster/tiles.inc"
}  // namespace avx2
#if defined(__clang__)
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#else
namespace avx2 = baseline;  // and never chosen
#endif

}  // namespace

Sweep::Sweep(const Stage& stage, const truth::Timeline& timeline, truth::Time first,
             truth::Time last)
    : stage(stage), first(first), last(last) {
  const std::vector<Part>& parts = stage.parts;
  if (!parts.empty() && parts[0].body == truth::STATIC && parts[0].animation < 0) home = &parts[0];
  std::vector<truth::Piece<truth::State>> pieces;
  for (std::uint32_t i = home ? 1 : 0; i < parts.size(); ++i) {
    if (pieces.empty() || parts[i].body != parts[i - 1].body) {
      pieces.assign(parts[i].body == truth::STATIC, {first, last, {}, {}});
      while (pieces.empty() || pieces.back().end < last) {
        const truth::Time time = pieces.empty() ? first : pieces.back().end + 1;
        pieces.push_back(timeline.segment(time).bodies.piece(parts[i].body, time));
      }
      const truth::State& end = pieces.back().last;
      moves |= length(end.velocity) + length(end.angular_velocity) > 0;
    }
    const Box box = swept_box(*parts[i].tree, pieces, home ? home->tree->centre : Vector{});
    const auto is_near = (box.low > -FAR) & (box.low <= box.high) & (box.high < FAR);
    if (is_near[0] && is_near[1] && is_near[2]) items.push_back({box, i});
  }
  nodes = build_nodes(items, 1);
}

const std::vector<std::string>& instruction_sets() {
#if defined(__x86_64__)
  static const auto names = __builtin_cpu_supports("avx2")
                                ? std::vector<std::string>{"avx2", "sse2"}
                                : std::vector<std::string>{"sse2"};
#elif defined(__aarch64__)
  static const std::vector<std::string> names{"neon"};
#else
  static const std::vector<std::string> names{"portable"};
#endif
  return names;
}

void cast(const Query& query, std::size_t instruction_set, std::size_t threads,
          const std::function<void()>& pause) {
  constexpr std::size_t TURN = 32, SLICE = 8;  // tiles that a thread takes at once; such turns
  const bool is_wide = instruction_sets().at(instruction_set) == "avx2";
  if (!query.rows || !query.columns) return;
  const Tiling tiling(query, is_wide ? 8 : 4);
  const auto cast_tiles = is_wide ? avx2::cast_tiles : baseline::cast_tiles;
  const std::size_t turns = (tiling.count + TURN - 1) / TURN;
  threads = std::clamp<std::size_t>(threads, 1, (turns + 1) / 2);
  const std::size_t slice = pause ? SLICE * threads : turns;
  for (std::size_t done = 0; done < turns; done += slice) {
    if (pause) pause();
    parallel_for(std::min(slice, turns - done), threads, [&](std::size_t turn) {
      const std::size_t first = (done + turn) * TURN;
      cast_tiles(query, tiling, first, std::min(first + TURN, tiling.count));
    });
  }
}

}  // namespace caster
