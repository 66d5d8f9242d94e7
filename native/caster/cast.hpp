// Casts rays at rigid parts, each ray at its own time. `bm_sensors/scene/tile_backend` drives it.
//
// A ray's result follows from that ray alone, by float +, −, × and ÷. So it has the same bits
// however the rays are tiled or threaded, and on every instruction set.

#pragma once

#include <functional>
#include <string>

#include "caster/tree.hpp"
#include "truth/timeline.hpp"

namespace caster {

// A tree that is fixed to a body, or to the world. Any number of parts may share one tree.
struct Part {
  Tree* tree;
  std::int64_t body;
  std::int64_t first_patch;  // in `Stage::ranks`
  std::int64_t animation;    // its row of `Query::frames`, or −1
};

// What rays can meet. Of patches in one plane, that of the lowest rank is met.
struct Stage {
  std::vector<Part> parts;
  std::vector<std::int32_t> ranks;    // by patch
  std::vector<std::int32_t> surface;  // for a miss, and then by rank
  std::vector<float> reflectivity;    // likewise
};

// A tree over a stage's parts, in boxes that hold them from time `first` to `last`.
struct Sweep {
  Sweep(const Stage& stage, const truth::Timeline& timeline, truth::Time first, truth::Time last);

  const Stage& stage;
  truth::Time first, last;
  // The first part, if it is scenery. It is not in the tree, which counts from its centre.
  const Part* home = nullptr;
  std::vector<Item> items;
  std::vector<Node> nodes;
  bool moves = false;  // whether any body has a velocity
};

// How the rays of a sensor pass a patch of its housing, as Python's `Passage`.
struct Wall {
  float whole, outward, reach, sensor[3];  // `sensor` counts from the centre of the patch's tree
};

// A caller's array (rows, columns, axes), with any steps in bytes.
struct Strided {
  const char* data = nullptr;
  std::ptrdiff_t row = 0, column = 0, axis = 0, axes = 0;

  const char* at(std::ptrdiff_t i, std::ptrdiff_t j, std::ptrdiff_t k = 0) const {
    return data + i * row + j * column + k * axis;
  }
};

// Rays (rows, columns) with a time for each row, and the arrays for their hits.
struct Query {
  const Sweep* sweep;
  const truth::Timeline* timeline;
  const truth::Time* times;
  std::size_t rows, columns;
  Strided directions, origins;  // floats in the frame S; without origins, rays start at its own
  bool in_world;                // whether S is the world, and the origins are doubles
  std::int64_t body;            // otherwise S is fixed to this body
  truth::Pose X_BS;
  Strided reach;               // floats. If given, any hit within it ends a ray.
  const Wall* walls;           // by rank, or null
  const std::int64_t* frames;  // (animated parts, rows): the number of each one's tree
  Tree* const* frame_trees;
  float *distance, *reflectivity, *incidence, *normals, *barycentric;  // as in `Hits`, or null
  std::int32_t *surface, *triangle;
};

// The instruction sets that this processor can cast with, the fastest first.
const std::vector<std::string>& instruction_sets();

// Fills the query's hits. If there is a `pause`, it is called before each millisecond of work.
void cast(const Query& query, std::size_t instruction_set, std::size_t threads,
          const std::function<void()>& pause);

}  // namespace caster
