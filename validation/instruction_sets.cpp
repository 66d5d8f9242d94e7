// Casts a fixed scene with each instruction set and thread count, and prints a hash of the hits.
// `instruction_sets.py` builds it. The scene is made with + − × ÷ alone, so it is the same
// anywhere.

#include <cstdio>
#include <deque>
#include <numeric>

#include "caster/cast.hpp"

constexpr std::size_t ROWS = 96, COLUMNS = 80, RAYS = ROWS * COLUMNS, BODIES = 12;
constexpr Time SPAN = 10'000'000;

double uniform() {  // from −1 to 1
  static std::uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return static_cast<double>(state >> 11) / (1ull << 52) - 1;
}

Vector random_vector(double size) { return size * Vector{uniform(), uniform(), uniform()}; }

template <typename T>
View<const T> view(const std::vector<T>& values, std::size_t rows = 1) {
  return {values.data(), rows, values.size() / rows};
}

// Loose triangles and parallelograms, and a floor that ties with that of any other mesh.
struct Clutter {
  std::vector<Vector> vertices{{-9, -9, -1}, {9, -9, -1}, {0, 9, -1}};
  std::vector<std::int64_t> triangles{0, 1, 2};
  Tree tree{{}, view(std::vector<Vector>{{0, 0, 0}, {10, 10, 10}}), false};

  Clutter(int count, double extent) {
    for (int i = 0; i < count; ++i) {
      const std::int64_t a = vertices.size();
      const Vector p = random_vector(extent), u = random_vector(0.4), v = random_vector(0.4);
      vertices.insert(vertices.end(), {p, p + u, p + v, p + u + v});
      triangles.insert(triangles.end(), {a, a + 1, a + 2});
      if (i % 2) triangles.insert(triangles.end(), {a + 3, a + 2, a + 1});
    }
    tree.meshes = {{view(vertices), view(triangles, triangles.size() / 3), {}, 0}};
  }
};

int main() {
  std::deque<Clutter> meshes;
  std::vector<Part> parts;
  std::vector<std::int32_t> ranks, surfaces{-1};
  std::vector<float> reflectivities{0};
  std::vector<State> ends(2 * BODIES);
  for (int i = 0; i < int(BODIES) + 2; ++i) {
    const bool is_static = i < 2;
    Clutter& mesh = meshes.emplace_back(is_static ? 3000 : 30, is_static ? 9 : 1);
    parts.push_back({&mesh.tree, is_static ? STATIC : i - 2, std::uint32_t(i), 1, -1});
    ranks.push_back(i);
    surfaces.push_back(i);
    reflectivities.push_back(i / 20.f);
    if (is_static) continue;
    State &first = ends[i - 2], &last = ends[BODIES + i - 2];
    first.pose.position = random_vector(4) + Vector{0, 0, i % 2 ? 0. : -4.};
    first.velocity = random_vector(20), first.angular_velocity = random_vector(5);
    last = first, last.pose.position = first.pose.position + 0.01 * first.velocity;
  }
  Timeline timeline;
  const View<const double> no_levels{nullptr, 2, 0};
  timeline.append(0, SPAN, view(ends, 2), {}, {nullptr, 2, 0}, {}, no_levels, no_levels, no_levels);
  const Sweep sweep(parts, timeline, 0, SPAN);
  const Patches patches{view(ranks), {}, view(surfaces), view(reflectivities)};

  // The upper rows are an image's, and the lower ones go all ways. A few rays are not finite.
  std::vector<Time> times;
  std::vector<float> directions(3 * RAYS), origins(3 * RAYS), rests(3 * RAYS);
  for (std::size_t row = 0; row < ROWS; ++row) {
    times.push_back(row * SPAN / ROWS);
    for (std::size_t column = 0; column < COLUMNS; ++column) {
      Vector d = row < 64 ? Vector{1, column / 80. - 0.5, row / 80. - 0.6} : random_vector(1);
      d = (uniform() > 0.998 ? NAN : 1 / length(d)) * d;
      const Vector o = random_vector(row < 64 ? 0.01 : 3);
      std::size_t at = row * COLUMNS + column;
      for (const auto axis : {&Vector::x, &Vector::y, &Vector::z}) {
        directions[at] = d.*axis;
        origins[at] = o.*axis;
        rests[at] = o.*axis - origins[at];
        at += RAYS;
      }
    }
  }
  std::vector<std::int32_t> order(COLUMNS);
  std::iota(order.begin(), order.end(), 0);
  const std::vector<Pose> X_BS(1);

  for (std::size_t lanes = max_lanes(); lanes >= 4; lanes /= 2) {
    for (const std::size_t threads : {1, 3}) {
      std::uint64_t hash = 14695981039346656037u, hits = 0;  // FNV-1a
      for (const bool in_world : {false, true}) {
        std::vector<float> numbers(8 * RAYS);
        std::vector<std::int32_t> indices(2 * RAYS);
        Rays rays{in_world, in_world ? STATIC : 1, view(X_BS), view(times), view(directions, 3)};
        if (in_world) {
          rays.origins = view(origins, 3);
          rays.rests = view(rests, 3);
        }
        const auto field = [&](std::size_t first, std::size_t axes) {
          return View<float>{&numbers[first * RAYS], RAYS, axes};
        };
        const Fields fields{field(0, 1),
                            field(1, 1),
                            field(2, 1),
                            field(3, 3),
                            field(6, 2),
                            {&indices[0], RAYS, 1},
                            {&indices[RAYS], RAYS, 1}};
        cast(fields, rays, {lanes, view(order), 2, 8}, patches, sweep, timeline, threads, {});
        const auto add = [&](const auto& values) {
          const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
          for (std::size_t i = 0; i < 4 * values.size(); ++i)
            hash = (hash ^ bytes[i]) * 1099511628211;
        };
        add(numbers), add(indices);
        for (std::size_t i = 0; i < RAYS; ++i) hits += indices[i] >= 0;
      }
      std::printf("%zu %zu %llu %016llx\n", lanes, threads, static_cast<unsigned long long>(hits),
                  static_cast<unsigned long long>(hash));
    }
  }
}
