// Casts rays at rigid parts, each ray at its own time. `bm_sensors/scene/tile_backend` drives it.
//
// A ray's result follows from that ray alone, by float +, −, × and ÷. So it has the same bits
// however the rays are tiled or threaded, and on every instruction set.

#pragma once

#include <functional>

#include "caster/tree.hpp"
#include "truth/timeline.hpp"

// A tree that is fixed to a body, or to the world. Any number of parts may share one tree.
struct Part {
  Tree* tree;
  Row body;
  std::uint32_t first_patch, patch_count;  // in `Patches::ranks`
  Row animation;                           // its row of `Rays::frames`, or −1
  auto members() { return std::tie(tree, body, first_patch, patch_count, animation); }
};

// A tree over some parts, in boxes that hold them from time `first` to `last`.
struct Sweep {
  Sweep(std::vector<Part> parts, const Timeline& timeline, Time first, Time last);

  std::vector<Part> parts;
  Time first, last;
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

// What the parts are made of. Of patches in one plane, that of the lowest rank is met.
struct Patches {
  View<const std::int32_t> ranks;     // by patch
  View<const Wall, float> walls;      // by rank, or empty
  View<const std::int32_t> surfaces;  // for a miss, and then by rank
  View<const float> reflectivities;   // likewise
  auto members() { return std::tie(ranks, walls, surfaces, reflectivities); }
};

// Rays in a frame S, with a time for each row. Their arrays are (axes, rows or 1, columns).
struct Rays {
  bool in_world;  // whether S is the world
  Row body;       // otherwise S is fixed to this body
  View<const Pose> X_BS;
  View<const Time> times;
  View<const float> directions, origins;  // without origins, they start at that of S
  View<const float> rests;  // of origins in the world: what rounding to floats took off them
  View<const float> reach;  // if given, any hit within it ends a ray
  View<const Row> frames;   // (animated parts, rows): which tree each one shows
  std::vector<std::reference_wrapper<Tree>> frame_trees;
  auto members() {
    return std::tie(in_world, body, X_BS, times, directions, origins, rests, reach, frames,
                    frame_trees);
  }
};

// How rays are cut into tiles, which are 8 packets of as many rays as a vector has `lanes`. Both
// are blocks of neighbouring rows and columns, which `tile_backend/tiling.py` chooses.
struct Tiling {
  std::size_t lanes;
  View<const std::int32_t> order;   // of the columns, with neighbours together
  std::size_t packet_width, width;  // in columns

  auto members() { return std::tie(lanes, order, packet_width, width); }
  std::size_t height() const { return 8 * lanes / width; }
  std::size_t across() const { return (order.size() + width - 1) / width; }  // tiles side by side
};

// The arrays of Python's `Hits`. Those that are not wanted are null.
struct Fields {
  View<float> distance, reflectivity, incidence, normals, weights;
  View<std::int32_t> surface, face;
  std::size_t size() const { return distance.size(); }
  auto members() {
    return std::tie(distance, reflectivity, incidence, normals, surface, face, weights);
  }
};

// The lanes of this processor's widest vectors: 8 with AVX2, and otherwise 4.
std::size_t max_lanes();

// Fills the fields. If there is a `pause`, each thread calls it before each millisecond of work.
void cast(const Fields&, const Rays&, const Tiling&, const Patches&, const Sweep&, const Timeline&,
          std::size_t threads, const std::function<void()>& pause);
