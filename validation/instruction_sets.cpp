// Casts a fixed scene with each instruction set and thread count, and prints a hash of the hits.
// `instruction_sets.py` builds it. The scene is made with + − × ÷ alone, so it is the same
// anywhere.

#include <cstdio>
#include <deque>

#include "caster/cast.hpp"

using namespace caster;
using truth::Vector;

constexpr std::size_t ROWS = 96, COLUMNS = 80, RAYS = ROWS * COLUMNS, BODIES = 12;
constexpr truth::Time SPAN = 10'000'000;

double uniform() {  // from −1 to 1
  static std::uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return static_cast<double>(state >> 11) / (1ull << 52) - 1;
}

Vector random_vector(double size) { return size * Vector{uniform(), uniform(), uniform()}; }

// Loose triangles and parallelograms, and a floor that ties with that of any other mesh.
struct Clutter {
  std::vector<Vector> vertices{{-9, -9, -1}, {9, -9, -1}, {0, 9, -1}};
  std::vector<std::int64_t> triangles{0, 1, 2};
  Tree tree;

  Clutter(int count, double extent) {
    for (int i = 0; i < count; ++i) {
      const std::int64_t a = vertices.size();
      const Vector p = random_vector(extent), u = random_vector(0.4), v = random_vector(0.4);
      vertices.insert(vertices.end(), {p, p + u, p + v, p + u + v});
      triangles.insert(triangles.end(), {a, a + 1, a + 2});
      if (i % 2) triangles.insert(triangles.end(), {a + 3, a + 2, a + 1});
    }
    tree.meshes = {
        {&vertices[0].x, triangles.data(), nullptr, vertices.size(), triangles.size() / 3, 0}};
    tree.patch_count = 1, tree.half = {10, 10, 10};
  }
};

int main() {
  std::deque<Clutter> meshes;
  Stage stage{{}, {}, {-1}, {0}};
  std::vector<truth::State> ends(2 * BODIES);
  for (int i = 0; i < int(BODIES) + 2; ++i) {
    const bool is_static = i < 2;
    Clutter& mesh = meshes.emplace_back(is_static ? 3000 : 30, is_static ? 9 : 1);
    stage.parts.push_back({&mesh.tree, is_static ? truth::STATIC : i - 2, i, -1});
    stage.ranks.push_back(i), stage.surface.push_back(i), stage.reflectivity.push_back(i / 20.f);
    if (is_static) continue;
    truth::State &first = ends[i - 2], &last = ends[BODIES + i - 2];
    first.pose.position = random_vector(4) + Vector{0, 0, i % 2 ? 0. : -4.};
    first.velocity = random_vector(20), first.angular_velocity = random_vector(5);
    last = first, last.pose.position = first.pose.position + 0.01 * first.velocity;
  }
  truth::Timeline timeline;
  timeline.segments.push_back({{0, SPAN, ends, {}}, {}, {}});
  const Sweep sweep(stage, timeline, 0, SPAN);

  // The upper rows are an image's, and the lower ones go all ways. A few rays are not finite.
  std::vector<truth::Time> times;
  std::vector<float> directions;
  std::vector<Vector> origins;
  for (std::size_t row = 0; row < ROWS; ++row) {
    times.push_back(row * SPAN / ROWS);
    for (std::size_t column = 0; column < COLUMNS; ++column) {
      Vector d = row < 64 ? Vector{1, column / 80. - 0.5, row / 80. - 0.6} : random_vector(1);
      d = (uniform() > 0.998 ? NAN : 1 / length(d)) * d;
      directions.insert(directions.end(), {float(d.x), float(d.y), float(d.z)});
      origins.push_back(random_vector(row < 64 ? 0.01 : 3));
    }
  }

  for (std::size_t set = 0; set < instruction_sets().size(); ++set) {
    for (const std::size_t threads : {1, 3}) {
      std::uint64_t hash = 14695981039346656037u, hits = 0;  // FNV-1a
      for (const bool in_world : {false, true}) {
        std::vector<float> numbers(8 * RAYS);
        std::vector<std::int32_t> indices(2 * RAYS);
        Query query{};
        query.sweep = &sweep, query.timeline = &timeline, query.times = times.data();
        query.rows = ROWS, query.columns = COLUMNS;
        query.directions = {reinterpret_cast<char*>(directions.data()), 12 * COLUMNS, 12, 4, 3};
        query.in_world = in_world, query.body = in_world ? truth::STATIC : 1;
        if (in_world)
          query.origins = {reinterpret_cast<char*>(origins.data()), 24 * COLUMNS, 24, 8, 3};
        query.distance = &numbers[0], query.reflectivity = &numbers[RAYS];
        query.incidence = &numbers[2 * RAYS], query.normals = &numbers[3 * RAYS];
        query.barycentric = &numbers[6 * RAYS];
        query.surface = &indices[0], query.triangle = &indices[RAYS];
        cast(query, set, threads, {});
        const auto add = [&](const auto& values) {
          const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
          for (std::size_t i = 0; i < 4 * values.size(); ++i)
            hash = (hash ^ bytes[i]) * 1099511628211;
        };
        add(numbers), add(indices);
        for (std::size_t i = 0; i < RAYS; ++i) hits += query.surface[i] >= 0;
      }
      std::printf("%s %zu %llu %016llx\n", instruction_sets()[set].c_str(), threads,
                  static_cast<unsigned long long>(hits), static_cast<unsigned long long>(hash));
    }
  }
}
