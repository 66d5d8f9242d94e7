// A bounding volume hierarchy: a tree of boxes, eight to a node, whose leaves hold triangles.

#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <tuple>
#include <vector>

#include "truth/state.hpp"

constexpr float FAR = 1e15f;         // metres. Triangles and rays beyond are ignored.
constexpr float ROUNDING = 2.5e-7f;  // how far float arithmetic may move a ray, for each metre
constexpr int MAX_DEPTH = 32;        // of any tree, which bounds the stack of a descent
constexpr int LEAF_SIZE = 6;         // triangles at most

using Point = float __attribute__((vector_size(16)));  // x, y, z and, in a triangle's box, its size

inline Point point_of(Vector v) { return Point{float(v.x), float(v.y), float(v.z)}; }

struct Box {
  Point low = Point{} + FAR, high = Point{} - FAR;  // empty

  Box operator|(const Box& other) const {  // the box about both
    return {other.low < low ? other.low : low, other.high > high ? other.high : high};
  }
};
constexpr Box EVERYWHERE{{-1e9f, -1e9f, -1e9f, -1e9f}, {1e9f, 1e9f, 1e9f, 1e9f}};

struct alignas(64) Node {
  float planes[2][3][8];  // low or high, axis, child
  float margin[8];        // the rounding error within each child, m
  // 8 × the number of a node, or 8 × a leaf's first item + its count of items. 0 is no child.
  std::uint32_t child[8];
};

// What a leaf holds while a tree is built. The numbers are the caller's own.
struct Item {
  Box box;
  std::uint32_t number, mesh = 0;
};

// Returns the nodes, root first, and sorts the items into leaves of at most `leaf_size` ≤ 7.
std::vector<Node> build_nodes(std::vector<Item>& items, std::size_t leaf_size);

// A triangle ABC, whose longest side is BC. If it `is_paired`, the next one completes a
// parallelogram with it, as on most things that people make, and one test serves both.
struct alignas(64) Triangle {
  std::array<float, 3> a, along_ac, along_ba, normal;  // A, and three unit vectors
  float height_b, height_c;                            // of B over AC, and of C over AB
  std::uint32_t number : 30, corner : 2;               // in its mesh, and which corner there is A
  std::uint32_t patch : 31, is_paired : 1;
};

// A *patch* is the triangles of a mesh that have one material.
struct Mesh {
  View<const Vector> vertices;
  View<const std::int64_t> triangles, patches;  // `patches` is empty if all are in the first
  std::uint32_t first_patch;
  auto members() { return std::tie(vertices, triangles, patches, first_patch); }
};

// Meshes in one rigid frame, counted from `centre` so that floats are accurate wherever they lie.
struct Tree {
  Tree(std::vector<Mesh> meshes, View<const Vector> box, bool infinite)
      : meshes(meshes), centre(box[0]), half(box[1]), infinite(infinite) {}

  std::vector<Mesh> meshes;
  Vector centre, half;  // of a box that holds them
  bool infinite;        // whether it is the whole plane of its first triangle
  std::vector<Node> nodes;
  std::vector<Triangle> triangles;

  // Fills `nodes` and `triangles` on the first call, from any thread. Most robots' trees are large,
  // and many are never reached by a ray.
  void build();

 private:
  std::mutex mutex_;
  std::atomic<bool> built_{false};
};
