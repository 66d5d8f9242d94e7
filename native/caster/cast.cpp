#include "caster/cast.hpp"

#include <cstring>
#include <future>
#include <optional>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace {

// Returns a box, counted from `origin`, that holds a part throughout some pieces of its motion.
Box swept_box(const Tree& tree, const std::vector<Piece<State>>& pieces, Vector origin) {
  const auto span = [&](Vector r) {
    return dot({std::abs(r.x), std::abs(r.y), std::abs(r.z)}, tree.half);
  };
  if (tree.infinite) return EVERYWHERE;
  const double radius = length(tree.centre) + length(tree.half);
  Box box;
  for (const auto& [start, end, a, b] : pieces) {
    // A cubic keeps between its four Bézier points. That bounds the position and the rate of turn.
    const double third = seconds(start, end) / 3;
    const Vector spin = a.angular_velocity + third * a.angular_acceleration;
    const Vector later = b.angular_velocity - third * b.angular_acceleration;
    const double turn = 3 * third *
                        std::max({length(a.angular_velocity), length(spin), length(later),
                                  length(b.angular_velocity)});
    const Rotation& R = a.pose.rotation;
    const Point half = point_of({span(R.x), span(R.y), span(R.z)}) +
                       float(1e-3 + radius * std::min(turn + turn * turn, 2.));
    const Vector p = a.pose.position, q = b.pose.position, shift = R * tree.centre - origin;
    for (const Vector place : {p, p + third * a.velocity, q - third * b.velocity, q}) {
      box = box | Box{point_of(place + shift) - half, point_of(place + shift) + half};
    }
  }
  return box;
}

struct Query : Fields, Rays, Tiling, Patches {
  const Sweep& sweep;
  const Timeline& timeline;
  std::size_t rows = times.size(), columns = order.size();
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

Sweep::Sweep(std::vector<Part> given, const Timeline& timeline, Time first, Time last)
    : parts(std::move(given)), first(first), last(last) {
  for (const Part& part : parts) require(part.tree, "a part has no tree");
  if (!parts.empty() && parts[0].body == STATIC && parts[0].animation < 0) home = &parts[0];
  std::vector<Piece<State>> pieces;
  for (std::uint32_t i = home ? 1 : 0; i < parts.size(); ++i) {
    if (pieces.empty() || parts[i].body != parts[i - 1].body) {
      pieces.assign(parts[i].body == STATIC, {first, last, {}, {}});
      while (pieces.empty() || pieces.back().end < last) {
        const Time time = pieces.empty() ? first : pieces.back().end + 1;
        pieces.push_back(timeline.segment(time).bodies.piece(parts[i].body, time));
      }
      const State& end = pieces.back().last;
      moves |= length(end.velocity) + length(end.angular_velocity) > 0;
    }
    const Box box = swept_box(*parts[i].tree, pieces, home ? home->tree->centre : Vector{});
    const auto is_near = (box.low > -FAR) & (box.low <= box.high) & (box.high < FAR);
    if (is_near[0] && is_near[1] && is_near[2]) items.push_back({box, i});
  }
  nodes = build_nodes(items, 1);
}

std::size_t max_lanes() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return 8;
#endif
  return 4;
}

void cast(const Fields& fields, const Rays& rays, const Tiling& tiling, const Patches& patches,
          const Sweep& sweep, const Timeline& timeline, std::size_t threads,
          const std::function<void()>& pause) {
  constexpr std::size_t TURN = 32, SLICE = 8;  // tiles that a thread takes at once; turns a pause
  const Query query{fields, rays, tiling, patches, sweep, timeline};
  const auto& [lanes, order, packet_width, width] = tiling;
  const auto divides = [](auto part, auto whole) { return part && whole % part == 0; };
  require((lanes == 4 || lanes == max_lanes()) && divides(packet_width, lanes), "no such packet");
  require(divides(packet_width, width) && divides(width, 8 * packet_width), "no such tile");
  require(query.rows * query.columns < 1u << 30, "too many rays for one cast");
  for (const Time t : rays.times) require(sweep.first <= t && t <= sweep.last, "not swept");
  for (const std::size_t column : order) require(column < order.size(), "no such column");
  const auto cast_tiles = query.lanes == 8 ? avx2::cast_tiles : baseline::cast_tiles;
  const std::size_t count = query.across() * ((query.rows + query.height() - 1) / query.height());
  threads = std::max<std::size_t>(std::min(threads, (count + 2 * TURN - 1) / (2 * TURN)), 1);
  std::atomic<std::size_t> next{0};
  const auto take_turns = [&] {
    for (std::size_t first, turn = 0; (first = next.fetch_add(TURN)) < count; ++turn) {
      if (pause && turn % SLICE == 0) pause();
      cast_tiles(query, first, std::min(first + TURN, count));
    }
  };
  std::vector<std::future<void>> helpers(threads - 1);
  for (auto& helper : helpers) helper = std::async(take_turns);
  take_turns();
  for (auto& helper : helpers) helper.get();  // which throws what its thread did
}
