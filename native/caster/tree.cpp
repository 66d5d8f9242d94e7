#include "caster/tree.hpp"

#include <algorithm>

namespace {

constexpr int BINS = 16;

float area(const Box& box) {
  const Point size = box.high - box.low;
  return size[0] * size[1] + size[1] * size[2] + size[2] * size[0];
}

// Consecutive items, the box about them, and the box about their doubled centres.
struct Group {
  Item *first = nullptr, *last = nullptr;
  Box box, centres;

  Group() = default;
  Group(Item* from, Item* to) : first(from), last(to) {
    for (const Item* item = from; item < to; ++item) {
      const Point centre = item->box.low + item->box.high;
      box = box | item->box;
      centres = centres | Box{centre, centre};
    }
  }
  std::size_t size() const { return last - first; }
};

// Sorts a group into two, and returns where the second begins. Of some evenly spaced planes, it
// takes the one for which area × count, summed over both sides, is least (the binned "SAH").
// Size is a fourth axis, so that a wall does not swell the boxes of the small things beside it.
Item* split(const Group& group) {
  const int count = group.size() > 32 ? BINS : 4;
  const Point scale = (count - 0.01f) / (group.centres.high - group.centres.low + 1e-20f);
  const auto bins_of = [&](const Item& item) {
    using Bins = int __attribute__((vector_size(16)));
    const Point place = (item.box.low + item.box.high - group.centres.low) * scale;
    return __builtin_convertvector(place, Bins);
  };
  struct Bin {
    Box box;
    int items = 0;
    void operator+=(const Bin& other) { *this = {box | other.box, items + other.items}; }
  } bins[4][BINS];
  for (const Item* item = group.first; item < group.last; ++item) {
    const auto at = bins_of(*item);
    for (int axis = 0; axis < 4; ++axis) bins[axis][at[axis]] += {item->box, 1};
  }
  float least = INFINITY, above[BINS];
  int best_axis = 0, best_bin = 0;
  for (int axis = 0; axis < 4; ++axis) {
    Bin lower, upper;
    for (int i = count - 1; i > 0; --i) {
      upper += bins[axis][i];
      above[i] = upper.items ? area(upper.box) * upper.items : INFINITY;
    }
    for (int i = 1; i < count; ++i) {
      lower += bins[axis][i - 1];
      const float cost = area(lower.box) * lower.items + above[i];
      if (lower.items && cost < least)
        std::tie(least, best_axis, best_bin) = std::tie(cost, axis, i);
    }
  }
  if (!best_bin) return group.first + group.size() / 2;
  return std::partition(group.first, group.last,
                        [&](const Item& item) { return bins_of(item)[best_axis] < best_bin; });
}

// Appends the node of a group and all below it, and returns its number.
std::size_t add_node(std::vector<Node>& nodes, const Item* items, const Group& whole,
                     std::size_t leaf_size, int depth) {
  // Ten levels of even splits bring any group down to leaves, whatever its shape.
  const bool evenly = depth >= MAX_DEPTH - 11;
  std::array<Group, 8> groups{whole};
  for (std::size_t count = 1; count < 8; ++count) {
    const auto urgency = [&](const Group& group) {
      if (group.size() <= std::min<std::size_t>(leaf_size, 2)) return -1.f;
      return evenly ? group.size() : area(group.box);
    };
    Group& next = *std::max_element(&groups[0], &groups[count],
                                    [&](auto& a, auto& b) { return urgency(a) < urgency(b); });
    if (urgency(next) < 0) break;
    Item* middle = evenly ? next.first + next.size() / 2 : split(next);
    groups[count] = Group(middle, next.last);
    next = Group(next.first, middle);
  }
  const std::size_t number = nodes.size();
  Node node = nodes.emplace_back();
  for (int i = 0; i < 8; ++i) {
    const Box& box = groups[i].box;
    const Point size = box.high - box.low, reach = box.high > -box.low ? box.high : -box.low;
    const float extent = size[0] + size[1] + size[2] + std::max({reach[0], reach[1], reach[2]});
    node.margin[i] = groups[i].size() ? 1e-6f + ROUNDING * extent : 0;
    for (int axis = 0; axis < 3; ++axis) {
      node.planes[0][axis][i] = box.low[axis] - node.margin[i];
      node.planes[1][axis][i] = box.high[axis] + node.margin[i];
    }
    if (groups[i].size() > leaf_size) {
      node.child[i] = 8 * add_node(nodes, items, groups[i], leaf_size, depth + 1);
    } else if (groups[i].size()) {
      node.child[i] = 8 * (groups[i].first - items) + groups[i].size();
    }
  }
  nodes[number] = node;
  return number;
}

Vector vector_of(Point p) { return {p[0], p[1], p[2]}; }
std::array<float, 3> floats_of(Vector v) { return {float(v.x), float(v.y), float(v.z)}; }

// A triangle's corners, rounded to floats first, so that neighbours agree on those they share.
std::array<Point, 3> corners_of(const Mesh& mesh, std::size_t number, Vector centre) {
  const auto corner = [&](int i) { return mesh.vertices[mesh.triangles.row(number)[i]] - centre; };
  return {point_of(corner(0)), point_of(corner(1)), point_of(corner(2))};
}

// A triangle with its corners. One without an area gets a NaN normal, and so is never met.
struct Face {
  Triangle triangle{};
  Vector a, b, c;

  Face(const std::array<Point, 3>& p, std::uint32_t number, std::uint32_t patch) {
    const auto side = [&](int i) { return length(vector_of(p[(i + 1) % 3] - p[(i + 2) % 3])); };
    const double sides[3] = {side(0), side(1), side(2)};
    const std::uint32_t first = std::max_element(sides, sides + 3) - sides;
    a = vector_of(p[first]);
    b = vector_of(p[(first + 1) % 3]);
    c = vector_of(p[(first + 2) % 3]);
    const Vector normal = cross(b - a, c - a);
    const double twice_area = length(normal), ab = length(b - a), ac = length(c - a);
    triangle = {floats_of(a),
                floats_of(1 / ac * (c - a)),
                floats_of(1 / ab * (a - b)),
                floats_of(1 / twice_area * normal),
                float(twice_area / ac),
                float(twice_area / ab),
                number,
                first,
                patch,
                false};
  }

  // Whether the two are a parallelogram, to well within the margin for rounding.
  bool pairs_with(const Face& other) const {
    const double gap = length(other.b - c) + length(other.c - b) + length(other.a - (b + c - a));
    return gap < 5e-7 + ROUNDING / 4 * length(a) && triangle.patch == other.triangle.patch;
  }
};

}  // namespace

std::vector<Node> build_nodes(std::vector<Item>& items, std::size_t leaf_size) {
  std::vector<Node> nodes;
  nodes.reserve(items.size() / 6 + 1);
  add_node(nodes, items.data(), Group(items.data(), items.data() + items.size()), leaf_size, 0);
  return nodes;
}

void Tree::build() {
  if (built_) return;
  const std::lock_guard lock(mutex_);
  if (built_) return;
  std::size_t count = 0;
  for (const Mesh& mesh : meshes) count += mesh.triangles.rows;
  require(count < 1u << 29, "a tree has too many triangles");
  std::vector<Item> items;
  items.reserve(count);
  for (std::uint32_t m = 0; m < meshes.size(); ++m) {
    for (std::uint32_t i = 0; i < meshes[m].triangles.rows; ++i) {
      Item item{{}, i, m};
      Point squares{};
      for (const Point p : corners_of(meshes[m], i, centre)) {
        item.box = item.box | Box{p, p};
        squares += p * p;
      }
      const Point size = item.box.high - item.box.low;
      item.box.low[3] = item.box.high[3] = size[0] + size[1] + size[2];
      if (squares[0] + squares[1] + squares[2] < FAR * FAR) items.push_back(item);
    }
  }
  if (infinite && !items.empty()) items = {{EVERYWHERE, items[0].number, items[0].mesh}};
  nodes = build_nodes(items, LEAF_SIZE);
  triangles.resize(items.size());
  std::vector<Face> faces;
  for (const Node& node : nodes) {
    for (const std::uint32_t leaf : node.child) {
      faces.clear();
      for (std::size_t i = leaf / 8; i < leaf / 8 + leaf % 8; ++i) {
        const Mesh& mesh = meshes[items[i].mesh];
        const std::size_t number = items[i].number;
        const auto patch = mesh.first_patch + (mesh.patches.size() ? mesh.patches[number] : 0);
        faces.emplace_back(corners_of(mesh, number, centre), number, patch);
      }
      for (auto face = faces.begin(); face < faces.end(); face += 1 + face->triangle.is_paired) {
        const auto other =
            std::find_if(face + 1, faces.end(), [&](auto& f) { return face->pairs_with(f); });
        face->triangle.is_paired = other < faces.end();
        if (other < faces.end()) std::swap(face[1], *other);
      }
      for (std::size_t i = 0; i < faces.size(); ++i) triangles[leaf / 8 + i] = faces[i].triangle;
    }
  }
  if (infinite && !items.empty()) {  // without edges, every ray is between them
    triangles[0].along_ac = triangles[0].along_ba = {};
    nodes[0].margin[0] = 0;
  }
  built_ = true;
}
