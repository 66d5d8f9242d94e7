// Finds the leaves of a tree that a tile of rays reaches. A *packet* is LANES rays, one in each
// lane of a vector, and a *tile* is 8 packets. `cast.cpp` compiles this for each instruction set.

using Floats = float __attribute__((vector_size(4 * LANES)));
using Ints = std::int32_t __attribute__((vector_size(4 * LANES)));  // or a mask of 0 and −1

// If either argument of `min` or `max` is NaN, it returns the second.
#if LANES == 8
inline unsigned bits(Ints mask) { return _mm256_movemask_ps(Floats(mask)); }
inline Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#elif defined(__x86_64__)
inline unsigned bits(Ints mask) { return _mm_movemask_ps(Floats(mask)); }
inline Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
#else
inline unsigned bits(Ints m) { return (m[0] & 1) | (m[1] & 2) | (m[2] & 4) | (m[3] & 8); }
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }
#endif
inline Floats all(float value) { return value - Floats{}; }
inline Floats abs(Floats a) { return Floats(Ints(a) & INT32_MAX); }
inline Floats flip(Floats a, Floats sign) { return Floats(Ints(a) ^ (Ints(sign) & INT32_MIN)); }
template <typename Numbers>
Floats dot(const Floats* a, const Numbers& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
template <typename T = Floats>
T load(const void* address) {  // which need not be aligned
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}
inline float largest(Floats a) {
#if LANES == 8
  const Point half = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
#else
  const Point half = a;
#endif
  const Point other{half[2], half[3], half[0], half[1]}, pair = half > other ? half : other;
  return pair[0] > pair[1] ? pair[0] : pair[1];
}
inline Floats only(Ints mask, Floats a) { return Floats(Ints(a) | ~mask); }  // else NaN: see `min`
template <typename Vector>
void put(Vector& into, Ints mask, Vector values) {
  into = Vector((Ints(values) & mask) | (Ints(into) & ~mask));
}
template <typename Vector, typename Make>
Vector lanes(Make make) {
#if LANES == 8
  return Vector{make(0), make(1), make(2), make(3), make(4), make(5), make(6), make(7)};
#else
  return Vector{make(0), make(1), make(2), make(3)};
#endif
}
inline Ints lane_numbers() {
  return lanes<Ints>([](int lane) { return lane; });
}
inline int lowest_bit(std::uint64_t set) { return __builtin_ctzll(set); }

// Rays in the frame of a tree.
struct Packet {
  Floats origin[3], direction[3], inverse[3];
  Floats start;  // 0, or infinite in a lane that is not in use

  // Says which rays are within a child's box before `limit`, and from where to where.
  Ints crosses(const Node& node, int child, Floats limit, Floats& near, Floats& far) const {
    Floats from = start, to = all(INFINITY);
    for (int axis = 0; axis < 3; ++axis) {
      const Floats low = (node.planes[0][axis][child] - origin[axis]) * inverse[axis];
      const Floats high = (node.planes[1][axis][child] - origin[axis]) * inverse[axis];
      from = max(min(low, high), from);
      to = min(max(low, high), to);
    }
    near = from;
    far = to * (1 + 4 * ROUNDING);
    return near <= min(far, limit);
  }
};

// Bounds on rays that all advance along one axis, called z here. Slopes are dx/dz and dy/dz.
// Each lane is the frustum of a packet, or all lanes hold that of the tile.
struct Frustum {
  Floats low[5], high[5];  // of the origins' x, y and z, and of the slopes

  // Says which frusta may meet a box before `far` along z, and from where on.
  unsigned meets(const Floats* box_low, const Floats* box_high, Floats far, Floats& near) const {
    near = max(box_low[2] - high[2], all(0));
    far = min(box_high[2] - low[2], far);
    Ints inside = near <= far;
    for (int i = 0; i < 2; ++i) {
      inside &= box_low[i] - high[i] <= max(high[3 + i] * near, high[3 + i] * far);
      inside &= box_high[i] - low[i] >= min(low[3 + i] * near, low[3 + i] * far);
    }
    return bits(inside);
  }
};

// Children that are yet to be visited, the nearest on top.
struct Stack {
  struct Entry {
    std::uint32_t slot;  // 8 × node + child
    float near;
  } entries[8 * MAX_DEPTH], *top = entries;
};

// Calls `visit(node, child, packets)` for each leaf that some of the `packets` of a tile may reach
// within their `limits`, which `visit` shortens. It returns the packets for which it did.
template <typename Visit>
class Descent {
 public:
  Descent(const Node* nodes, const Triangle* triangles, const Packet* rays, const Floats* limits,
          Visit& visit)
      : nodes_(nodes), triangles_(triangles), rays_(rays), limits_(limits), visit_(visit) {}

  // The rays go down together. Where few of them are left, they go on one by one.
  void run(unsigned packets) {
    const bool is_bounded = bound(packets);
    Stack stack;
    for (std::uint32_t next = 0;;) {
      Floats near[8 / LANES] = {};
      push(stack, next, is_bounded ? children_met(nodes_[next / 8], near) : 255, near);
      for (next = 0; !next;) {
        if (stack.top == stack.entries) return;
        const auto [slot, distance] = *--stack.top;
        const Node& node = nodes_[slot / 8];
        const int child = slot % 8;
        if (distance > farthest_ || !node.child[child]) continue;
        const unsigned met = is_bounded ? packets & packets_met(node, child) : packets;
        if (!met) continue;
        if (node.child[child] % 8) {
          shorten(visit_(node, child, met));
          continue;
        }
        if (is_bounded && __builtin_popcount(met) > FEW) next = node.child[child];
        std::uint64_t few = 0;  // a bit for each ray that crosses the box
        const int most = !triangles_ ? 0 : is_bounded ? FEW : 64;
        for (unsigned rest = met; rest && !next; rest &= rest - 1) {
          const int p = lowest_bit(rest);
          Floats from, to;
          few |= std::uint64_t(bits(rays_[p].crosses(node, child, limits_[p], from, to))) << 8 * p;
          if (__builtin_popcountll(few) > most) next = node.child[child];
        }
        unsigned changed = 0;
        for (; few && !next; few &= few - 1) {
          const int ray = lowest_bit(few);
          changed |= run_alone(node.child[child], ray / 8, ray % 8);
        }
        shorten(changed);
      }
    }
  }

 private:
  static constexpr int FEW = 3;

  // Each child's place is the count of those behind it, which takes no branch to find. This also
  // asks for the children's memory, which is slow to come.
  void push(Stack& stack, std::uint32_t first_slot, unsigned children, const Floats* near) {
    Ints keys[8 / LANES];  // positive floats are in the order of their bits. These all differ.
    for (int i = 0; i < 8 / LANES; ++i)
      keys[i] = (Ints(near[i]) & ~7) | (lane_numbers() + i * LANES);
    for (unsigned rest = children; rest; rest &= rest - 1) {
      const int i = lowest_bit(rest), key = keys[i / LANES][i % LANES];
      unsigned behind = 0;
      for (int j = 0; j < 8 / LANES; ++j) behind |= bits(keys[j] > key) << j * LANES;
      stack.top[__builtin_popcount(behind & children)] = {first_slot + i,
                                                          near[i / LANES][i % LANES]};
      if (!triangles_) continue;
      const std::uint32_t child = nodes_[first_slot / 8].child[i];
      const void* const start =
          child % 8 ? static_cast<const void*>(triangles_ + child / 8) : nodes_ + child / 8;
      const int lines = child % 8 ? child % 8 : 4;  // of 64 bytes
      for (const int line : {0, lines / 3, lines / 2, lines - 1}) {
        __builtin_prefetch(static_cast<const char*>(start) + 64 * line);
      }
    }
    stack.top += __builtin_popcount(children);
  }

  unsigned run_alone(std::uint32_t next, int packet, int lane) {
    const Packet& rays = rays_[packet];
    Floats origin[3], inverse[3];
    int side[3];
    for (int axis = 0; axis < 3; ++axis) {
      origin[axis] = all(rays.origin[axis][lane]);
      inverse[axis] = all(rays.inverse[axis][lane]);
      side[axis] = rays.inverse[axis][lane] < 0;
    }
    Stack stack;
    for (unsigned changed = 0;;) {
      const auto& planes = nodes_[next / 8].planes;
      Floats near[8 / LANES];
      unsigned children = 0;
      for (int i = 0; i < 8; i += LANES) {
        Floats from = all(0), to = all(INFINITY);
        for (int axis = 0; axis < 3; ++axis) {
          from = max((load(planes[side[axis]][axis] + i) - origin[axis]) * inverse[axis], from);
          to = min((load(planes[!side[axis]][axis] + i) - origin[axis]) * inverse[axis], to);
        }
        children |= bits(from <= min(to * (1 + 4 * ROUNDING), all(limits_[packet][lane]))) << i;
        near[i / LANES] = from;
      }
      push(stack, next, children, near);
      for (next = 0; !next;) {
        if (stack.top == stack.entries) return changed;
        const auto [slot, distance] = *--stack.top;
        const Node& node = nodes_[slot / 8];
        if (distance > limits_[packet][lane]) continue;
        if (node.child[slot % 8] % 8) {
          changed |= visit_(node, slot % 8, 1 << packet);
        } else {
          next = node.child[slot % 8];
        }
      }
    }
  }

  // Makes the frusta, or returns false if the rays have no direction in common.
  bool bound(unsigned packets) {
    Floats sum[3] = {};
    for (unsigned rest = packets; rest; rest &= rest - 1) {
      for (int i = 0; i < 3; ++i) sum[i] += rays_[lowest_bit(rest)].direction[i];
    }
    const float x = largest(abs(sum[0])), y = largest(abs(sum[1])), z = largest(abs(sum[2]));
    const int main = x > std::max(y, z) ? 0 : y > z ? 1 : 2;
    axes_[0] = (main + 1) % 3;
    axes_[1] = (main + 2) % 3;
    axes_[2] = main;
    backward_ = sum[main][0] < 0;
    sign_ = backward_ ? -1 : 1;
    Floats low[5], high[5];
    std::fill_n(low, 5, all(INFINITY));
    std::fill_n(high, 5, all(-INFINITY));
    for (unsigned rest = packets; rest; rest &= rest - 1) {
      const int p = lowest_bit(rest);
      const Packet& rays = rays_[p];
      if (bits(rays.direction[main] * sign_ < 0.15f)) return false;
      const Floats run = abs(rays.inverse[main]);
      const Floats values[5] = {rays.origin[axes_[0]], rays.origin[axes_[1]],
                                rays.origin[main] * sign_, rays.direction[axes_[0]] * run,
                                rays.direction[axes_[1]] * run};
      for (int i = 0; i < 5; ++i) {
        const float slack = i < 3 ? 0 : 3e-5f;  // for the rounding of both kinds of test
        const Floats below = values[i] - slack, above = values[i] + slack;
        packets_[p / LANES].low[i][p % LANES] = -largest(-below);
        packets_[p / LANES].high[i][p % LANES] = largest(above);
        low[i] = min(low[i], below);
        high[i] = max(high[i], above);
      }
    }
    for (int i = 0; i < 5; ++i) {
      tile_.low[i] = all(-largest(-low[i]));
      tile_.high[i] = all(largest(high[i]));
    }
    is_bounded_ = true;
    shorten(packets);
    return true;
  }

  void shorten(unsigned packets) {
    if (!packets || !is_bounded_) return;
    for (; packets; packets &= packets - 1) {
      const int p = lowest_bit(packets);
      const Floats depth = limits_[p] * abs(rays_[p].direction[axes_[2]]);
      put(far_[p / LANES], lane_numbers() == p % LANES, all(largest(depth) * 1.00001f));
    }
    farthest_ = largest(max(far_[0], far_[8 / LANES - 1]));
  }

  // Tests boxes, which `read` makes of a node's planes, with z pointing along the rays.
  template <typename Read>
  unsigned meets(const Frustum& frustum, const Node& node, Read read, Floats far, Floats& near) {
    const auto& planes = node.planes;
    const Floats low[3] = {read(planes[0][axes_[0]]), read(planes[0][axes_[1]]),
                           read(planes[backward_][axes_[2]]) * sign_};
    const Floats high[3] = {read(planes[1][axes_[0]]), read(planes[1][axes_[1]]),
                            read(planes[!backward_][axes_[2]]) * sign_};
    return frustum.meets(low, high, far, near);
  }

  unsigned children_met(const Node& node, Floats* near) {
    unsigned met = 0;
    for (int i = 0; i < 8; i += LANES) {
      const auto read = [i](auto* row) { return load(row + i); };
      met |= meets(tile_, node, read, all(farthest_), near[i / LANES]) << i;
    }
    return met;
  }

  unsigned packets_met(const Node& node, int child) {
    const auto read = [child](auto* row) { return all(row[child]); };
    unsigned met = 0;
    for (int i = 0; i < 8; i += LANES) {
      Floats from;
      met |= meets(packets_[i / LANES], node, read, far_[i / LANES], from) << i;
    }
    return met;
  }

  const Node* nodes_;
  const Triangle* triangles_;  // or null, if the leaves hold parts
  const Packet* rays_;
  const Floats* limits_;
  Visit& visit_;
  Frustum tile_, packets_[8 / LANES] = {};
  int axes_[3];
  bool is_bounded_ = false, backward_;
  Floats far_[8 / LANES] = {};  // how far along z each packet goes
  float sign_, farthest_ = INFINITY;
};
