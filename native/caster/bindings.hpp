// The caster for Python. `bm_sensors/core/native.pyi` describes the arguments.

#pragma once

#include <memory>
#include <optional>

#include "arrays.hpp"
#include "caster/cast.hpp"
#include "truth/bindings.hpp"

namespace caster {

// These keep alive the Python objects that they point into.
struct OwningTree : Tree {
  py::list arrays;
};
struct OwningStage : Stage {
  py::list trees;
};

inline void require(bool condition, const char* fault) {
  if (!condition) throw py::value_error(fault);
}

inline std::unique_ptr<OwningTree> new_tree(const py::list& meshes, std::size_t patch_count,
                                            const Floats& box, bool infinite) {
  require_shape(box, "box", {2, 3});
  auto tree = std::make_unique<OwningTree>();
  const auto low = truth::load<truth::Vector>(box, 0), high = truth::load<truth::Vector>(box, 1);
  tree->centre = 0.5 * (low + high), tree->half = 0.5 * (high - low);
  tree->patch_count = patch_count, tree->infinite = infinite;
  for (const py::handle mesh : meshes) {
    const auto [vertices, triangles, patches, first] =
        mesh.cast<std::tuple<Floats, Ints, Ints, std::size_t>>();
    require_shape(vertices, "vertices", {ANY, 3}), require_shape(triangles, "triangles", {ANY, 3});
    if (patches.size()) require_shape(patches, "patches", {triangles.shape(0)});
    tree->meshes.push_back(
        {vertices.data(), triangles.data(), patches.size() ? patches.data() : nullptr,
         std::size_t(vertices.shape(0)), std::size_t(triangles.shape(0)), first});
    tree->arrays.append(py::make_tuple(vertices, triangles, patches));
  }
  return tree;
}

inline OwningStage new_stage(const py::list& parts, const Ints& ranks, const Ints& surface,
                             const Floats& reflectivity) {
  const py::ssize_t count = ranks.size();
  require(surface.size() == count && reflectivity.size() == count, "each rank needs its values");
  OwningStage stage;
  stage.ranks.assign(ranks.data(), ranks.data() + count);
  stage.surface = {-1}, stage.reflectivity = {0};
  stage.surface.insert(stage.surface.end(), surface.data(), surface.data() + count);
  stage.reflectivity.insert(stage.reflectivity.end(), reflectivity.data(),
                            reflectivity.data() + count);
  for (const std::int32_t rank : stage.ranks) require(0 <= rank && rank < count, "no such rank");
  for (const py::handle part : parts) {
    const auto [tree, body, first, animation] =
        part.cast<std::tuple<py::object, std::int64_t, std::uint32_t, std::int32_t>>();
    stage.parts.push_back({&tree.cast<OwningTree&>(), body, first, animation});
    const std::size_t patches = stage.parts.back().tree->patch_count;
    require(first < count && patches <= std::size_t(count - first), "no such patch");
    stage.trees.append(tree);
  }
  return stage;
}

// Views an array as (rows, columns, axes). One with a single row serves every row.
template <typename T>
Strided view_of(const py::object& given, const Query& query, py::ssize_t axes, py::list& kept) {
  if (given.is_none()) return {};
  const py::array_t<T, py::array::forcecast> array(given);
  require_shape(array, "an array of the rays", {ANY, py::ssize_t(query.columns), axes});
  const bool has_rows = std::size_t(array.shape(0)) == query.rows;
  require(has_rows || array.shape(0) == 1, "the rays need a row for each time, or one for all");
  kept.append(array);
  return {reinterpret_cast<const char*>(array.data()), has_rows ? array.strides(0) : 0,
          array.strides(1), array.strides(2), axes};
}

// Appends a new array for one field of the hits, or None, and returns its numbers.
template <typename T>
T* add_field(py::list& hits, bool is_wanted, const Query& query, std::size_t axes = 0) {
  if (!is_wanted) return hits.append(py::none()), nullptr;
  Array<T> array =
      axes ? Array<T>({query.rows, query.columns, axes}) : Array<T>({query.rows, query.columns});
  return hits.append(array), array.mutable_data();
}

inline py::list cast_query(const Sweep& sweep, const truth::Timeline& timeline, const Ints& times,
                           const py::object& sensor, const py::array& directions,
                           const py::object& origins, const py::object& reach,
                           const Array<float>& walls, const Ints& frames,
                           const py::tuple& frame_trees, std::tuple<bool, bool, bool> fields,
                           std::size_t threads, const py::object& pause, std::size_t set) {
  require_shape(times, "times", {ANY}), require_shape(directions, "directions", {ANY, ANY, 3});
  py::list kept, hits;
  Query query{};
  query.sweep = &sweep, query.timeline = &timeline, query.times = times.data();
  query.rows = times.size(), query.columns = directions.shape(1), query.body = truth::STATIC;
  const auto [first, last] = std::minmax_element(query.times, query.times + query.rows);
  require(!query.rows || (sweep.first <= *first && *last <= sweep.last), "a time is not swept");
  require(query.rows * query.columns < 1u << 30, "too many rays for one cast");
  query.in_world = sensor.is_none();
  if (query.in_world) {
    require(!origins.is_none(), "rays in the world need origins");
    query.origins = view_of<double>(origins, query, 3, kept);
  } else {
    const auto [body, p_BS, R_BS] = sensor.cast<std::tuple<std::int64_t, Floats, Floats>>();
    query.body = body, query.X_BS = truth::load_pose(p_BS, R_BS);
    query.origins = view_of<float>(origins, query, 3, kept);
  }
  query.directions = view_of<float>(directions, query, 3, kept);
  query.reach = view_of<float>(reach, query, 1, kept);
  if (walls.size()) {
    require_shape(walls, "walls", {py::ssize_t(sweep.stage.ranks.size()), 6});
    query.walls = reinterpret_cast<const Wall*>(walls.data());
  }

  std::vector<Tree*> trees;
  for (const py::handle tree : frame_trees) {
    trees.push_back(&tree.cast<OwningTree&>());
    require(trees.back()->patch_count == 1, "a frame has one patch");
  }
  if (frames.size()) require_shape(frames, "frames", {ANY, times.size()});
  const std::vector<std::int64_t> shown(frames.data(), frames.data() + frames.size());
  for (const std::size_t frame : shown) require(frame < trees.size(), "no such frame");
  for (const Part& part : sweep.stage.parts) {
    require((part.animation + 1) * times.size() <= frames.size(), "a part has no frames");
  }
  query.frames = shown.data(), query.frame_trees = trees.data();

  const auto [normals, surfaces, triangles] = fields;
  query.distance = add_field<float>(hits, true, query);
  query.reflectivity = add_field<float>(hits, reach.is_none(), query);
  query.incidence = add_field<float>(hits, reach.is_none(), query);
  query.normals = add_field<float>(hits, normals, query, 3);
  query.surface = add_field<std::int32_t>(hits, surfaces, query);
  query.triangle = add_field<std::int32_t>(hits, triangles, query);
  query.barycentric = add_field<float>(hits, triangles, query, 2);

  std::function<void()> between;
  if (!pause.is_none()) {
    between = [&] {
      const py::gil_scoped_acquire acquired;
      pause();
    };
  }
  // A small cast keeps the GIL, as getting it back from a busy thread takes far longer.
  std::optional<py::gil_scoped_release> released;
  if (query.rows * query.columns > 2048) released.emplace();
  cast(query, set, threads, between);
  released.reset();
  return hits;
}

}  // namespace caster

inline void bind_caster(py::module_& module) {
  using namespace caster;
  py::list names;
  for (const std::string& name : instruction_sets()) names.append(name);
  module.attr("INSTRUCTION_SETS") = py::tuple(names);
  py::class_<OwningTree>(module, "Tree")
      .def(py::init(&new_tree))
      .def("build", &Tree::build, py::call_guard<py::gil_scoped_release>());
  py::class_<OwningStage>(module, "Stage").def(py::init(&new_stage));
  py::class_<Sweep>(module, "Sweep")
      .def(py::init<const OwningStage&, const truth::Timeline&, truth::Time, truth::Time>(),
           py::keep_alive<1, 2>())
      .def_readonly("moves", &Sweep::moves)
      .def("cast", &cast_query);
}
