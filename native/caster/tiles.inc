// Casts a query tile by tile: moves its rays into each part's frame P, and tests the triangles.

#include "caster/descent.inc"

constexpr std::int32_t BACK = 1 << 30;  // added to the rank of a face that looks away

// What a packet has met so far. Surfaces that rounding cannot tell apart are *tied*: those met
// before `limit`, which is just behind the nearest. The one of the lowest `rank` wins, and then the
// nearer and the lower face, so that the order of the tests does not matter.
struct Hits {
  Floats distance, nearest, cosine, normal[3], weights[2];
  Ints rank, face, triangle;  // `face` is the first triangle of a pair
};

// The poses X_PS for the rays of a packet. For world rays, `position` + `rest` is P's in the world.
struct Poses {
  Floats rotation[3][3], position[3], rest[3];
};

// A packet in the box of a leaf.
struct Entry {
  Ints inside;
  Floats near, far, margin;
};

// Where the lines of a packet cross a triangle or a pair.
struct Crossing {
  Ints hit;
  Floats facing, depth;  // the normal's parts along the ray, and along the way from its start to A
  Floats u, v;           // how far within the sides AC and AB each ray passes

  // The test of Möller and Trumbore, scaled to metres. A ray that misses by less than its margin
  // for rounding hits, so that none slips between neighbours.
  bool test(const Entry& entry, const Packet& rays, const Triangle& t) {
    const Floats *const o = rays.origin, *const d = rays.direction;
    const Floats a[3] = {t.a[0] - o[0], t.a[1] - o[1], t.a[2] - o[2]};
    const Floats moment[3] = {a[1] * d[2] - a[2] * d[1], a[2] * d[0] - a[0] * d[2],
                              a[0] * d[1] - a[1] * d[0]};
    facing = dot(d, t.normal);
    depth = dot(a, t.normal);
    u = flip(dot(moment, t.along_ac), facing);
    v = flip(dot(moment, t.along_ba), facing);
    const Floats short_of_b = abs(facing) * t.height_b - u;
    const float share = t.height_c / (t.height_b + t.height_c);
    const Floats w = t.is_paired
                         ? min(short_of_b, abs(facing) * t.height_c - v)
                         : short_of_b * share - v * (t.height_b / (t.height_b + t.height_c));
    return bits(hit = entry.inside & (min(min(u, v), w) >= -entry.margin));
  }
};

class Tile {
 public:
  explicit Tile(const Query& query) : query_(query) {
    const std::size_t width = query.packet_width, across = query.width / width;
    for (std::size_t p = 0; p < 8; ++p) {
      level_[p] = p / across;
      for (std::size_t lane = 0; lane < LANES; ++lane) {
        down_[p][lane] = level_[p] * (LANES / width) + lane / width;
        right_[p][lane] = p % across * width + lane % width;
      }
    }
  }

  void cast(std::size_t number) {
    const Sweep& sweep = query_.sweep;
    gather(number / across_ * height_, number % across_ * query_.width);
    Packet rays[8];
    place(sweep.home, packets_, rays);
    do {
      unsure_ = Ints{};
      for (Hits& hits : hits_) {
        hits.distance = hits.nearest = all(INFINITY);
        hits.rank = Ints{};
      }
      if (sweep.home) trace(*sweep.home, *sweep.home->tree, packets_, rays);
      auto visit = [&](const Node& node, int child, unsigned packets) {
        for (unsigned rest = packets; rest; rest &= rest - 1) {
          const int p = lowest_bit(rest);
          Floats near, far;
          if (!bits(rays[p].crosses(node, child, limits_[p], near, far))) packets ^= 1 << p;
        }
        if (packets) enter(sweep.parts[sweep.items[node.child[child] / 8].number], packets);
        return packets;
      };
      if (!sweep.items.empty())
        Descent(&sweep.nodes[0], nullptr, rays, limits_, visit).run(packets_);
    } while (bits(unsure_));  // a second round starts with the final limits, and so is sure
    scatter();
  }

 private:
  // Reads the rays of the tile that begins at a row and a column. At the edges, some are repeated.
  void gather(std::size_t top, std::size_t left) {
    const Query& q = query_;
    if (top != top_) {
      top_ = top;
      for (Kept& kept : kept_) kept.levels = 0;
      BodyPath path(q.timeline, q.body);
      for (std::size_t i = 0; i < height_ && top + i < q.rows && !q.in_world; ++i) {
        const bool is_same = i && q.times[top + i] == q.times[top + i - 1];
        X_WS_[i] = is_same ? X_WS_[i - 1] : path.pose(q.times[top + i]) * q.X_BS[0];
      }
    }
    packets_ = 0;
    for (int p = 0; p < 8; ++p) {
      if (top + down_[p][0] >= q.rows || left + right_[p][0] >= q.columns) continue;
      packets_ |= 1 << p;
      const int last_row = q.rows - 1, last_column = q.columns - 1;
      Ints rows = int(top) + down_[p], columns = int(left) + right_[p];
      rows = rows < last_row ? rows : last_row;
      columns = columns < last_column ? columns : last_column;
      columns = lanes<Ints>([&](int lane) { return int(q.order.data[columns[lane]]); });
      index_[p] = rows * int(q.columns) + columns;
      const auto fetch = [&](const View<const float>& array, Floats* axes, std::size_t count) {
        const bool is_shared = array.columns == q.columns;  // by all rows
        const Ints at = is_shared ? columns : index_[p];
        for (std::size_t axis = 0; axis < count && array.data; ++axis) {
          const float* values = array.row(axis).part(0, (is_shared ? 1 : q.rows) * q.columns).data;
          axes[axis] = lanes<Floats>([&](int lane) { return values[at[lane]]; });
        }
      };
      Floats reach = all(FAR);
      fetch(q.directions, directions_[p], 3);
      fetch(q.origins, origins_[p], 3);
      fetch(q.rests, rests_[p], 3);
      fetch(q.reach, &reach, 1);
      limits_[p] = reach > 0 ? min(reach, all(FAR)) : all(-1);
    }
  }

  // Returns the poses of a packet in a part, or in the world. They are kept while the rows last.
  const Poses& poses_in(const Part* part, int p) {
    const Query& q = query_;
    const bool is_home = part == q.sweep.home;
    Kept& kept = kept_[is_home ? 0 : 1 + (part - q.sweep.parts.data()) % 7];
    if (std::exchange(kept.part, part) != part) kept.levels = 0;
    Poses& poses = kept.poses[level_[p]];
    if (kept.levels >> level_[p] & 1) return poses;
    kept.levels |= 1 << level_[p];
    const Row body = part ? part->body : STATIC;
    const Vector centre = part ? part->tree->centre : Vector{};
    std::optional<BodyPath> path;
    if (body != STATIC && body != q.body) path.emplace(q.timeline, body);
    Pose X;
    for (std::size_t lane = 0, before = 0; lane < LANES; ++lane) {
      const std::size_t row = std::min(top_ + down_[p][lane], q.rows - 1);
      if (!lane || q.times[row] != q.times[before]) {
        X = q.in_world ? Pose{} : body == q.body ? q.X_BS[0] : X_WS_[row - top_];
        if (path) {
          const auto [p_WB, R_WB] = path->pose(q.times[row]);
          const Rotation R_BW = inverse(R_WB);
          X.position = q.in_world ? p_WB + R_WB * centre : R_BW * (X.position - p_WB) - centre;
          X.rotation = R_BW * X.rotation;
        } else {
          X.position = q.in_world ? centre : X.position - centre;
        }
      }
      before = row;
      const auto numbers = load<std::array<std::array<double, 3>, 4>>(&X);
      for (int i = 0; i < 3; ++i) {
        poses.position[i][lane] = numbers[0][i];
        poses.rest[i][lane] = numbers[0][i] - float(numbers[0][i]);
        for (int j = 0; j < 3; ++j) poses.rotation[i][j][lane] = numbers[1 + i][j];
      }
    }
    return poses;
  }

  // Moves packets into a part's frame. A ray that is not finite, or far from unit, meets nothing.
  void place(const Part* part, unsigned packets, Packet* rays) {
    for (; packets; packets &= packets - 1) {
      const int p = lowest_bit(packets);
      const Poses& X = poses_in(part, p);
      const Floats* const d = directions_[p];
      Floats o[3], reach{}, square{};
      Packet& packet = rays[p];
      for (int i = 0; i < 3; ++i) {
        o[i] = origins_[p][i];
        if (query_.in_world) o[i] = (o[i] - X.position[i]) + (rests_[p][i] - X.rest[i]);
      }
      for (int i = 0; i < 3; ++i) {
        const Floats direction = dot(X.rotation[i], d);
        Floats origin = query_.in_world ? all(0) : X.position[i];
        if (query_.origins.data) origin += dot(X.rotation[i], o);
        packet.origin[i] = origin;
        packet.direction[i] = direction;
        packet.inverse[i] = 1 / flip(max(abs(direction), all(1e-18f)), direction);
        reach += abs(origin);
        square += direction * direction;
      }
      const Ints is_sound = (reach < FAR) & (square > 0.25f) & (square < 4);
      packet.start = is_sound ? all(0) : all(INFINITY);
      for (int i = 0; i < 3 && bits(~is_sound); ++i) {  // which also keeps the tile from a frustum
        packet.origin[i] = is_sound ? packet.origin[i] : 0;
        packet.direction[i] = is_sound ? packet.direction[i] : 0;
      }
    }
  }

  // Casts at a part. If that is animated, each run of rows meets the tree of its own frame.
  void enter(const Part& part, unsigned packets) {
    const auto ranks = query_.ranks.part(part.first_patch, part.patch_count);
    const auto is_passed = [&](std::int32_t rank) { return query_.walls[rank].whole != 0; };
    if (query_.walls.size() && std::all_of(ranks.begin(), ranks.end(), is_passed)) return;
    Packet rays[8];
    place(&part, packets, rays);
    if (part.animation < 0) return trace(part, *part.tree, packets, rays);
    const int rows = std::min(height_, query_.rows - top_);
    const View<const Row> frames = query_.frames.row(part.animation).part(top_, rows);
    for (int first = 0, last = 0; first < rows; first = last) {
      while (last < rows && frames[last] == frames[first]) ++last;
      Packet some[8];
      for (unsigned rest = packets; rest; rest &= rest - 1) {
        const int p = lowest_bit(rest);
        const Ints row = down_[p] < rows ? down_[p] : rows - 1;
        some[p] = rays[p];
        some[p].start = (row >= first) & (row < last) ? rays[p].start : INFINITY;
      }
      trace(part, query_.frame_trees.at(frames[first]), packets, some);
    }
  }

  void trace(const Part& part, Tree& tree, unsigned packets, const Packet* rays) {
    tree.build();
    // Each of the three tests first lists what passes it, as a branch would often be mispredicted.
    auto visit = [&](const Node& node, int child, unsigned packets) {
      Entry entries[8];
      Crossing crossings[8 * LEAF_SIZE];
      unsigned inside = 0, changed = 0;
      std::uint64_t crossed = 0;
      for (; packets; packets &= packets - 1) {
        const int p = lowest_bit(packets);
        Floats near, far;
        const Ints within = rays[p].crosses(node, child, limits_[p], near, far);
        entries[p] = {within, near, far, node.margin[child] + ROUNDING * near};
        inside |= (bits(within) != 0) << p;
      }
      const Triangle* const triangles = &tree.triangles[node.child[child] / 8];
      for (unsigned t = 0; inside && t < node.child[child] % 8; t += 1 + triangles[t].is_paired) {
        for (unsigned rest = inside; rest; rest &= rest - 1) {
          const int p = lowest_bit(rest), i = 8 * t + p;
          crossed |= std::uint64_t(crossings[i].test(entries[p], rays[p], triangles[t])) << i;
        }
      }
      for (; crossed; crossed &= crossed - 1) {
        const int i = lowest_bit(crossed), p = i % 8;
        record(part, triangles[i / 8], p, rays[p], entries[p], crossings[i]);
        changed |= 1 << p;
      }
      return changed;
    };
    Descent(tree.nodes.data(), tree.triangles.data(), rays, limits_, visit).run(packets);
  }

  // Updates a packet's hits. Each is kept within its leaf's box, so that culling loses none.
  void record(const Part& part, const Triangle& triangle, int p, const Packet& rays,
              const Entry& entry, const Crossing& crossing) {
    const auto& [inside, near, far, margin] = entry;
    const Floats facing = crossing.facing, cosine = abs(facing), inverse = 1 / facing;
    const Floats in_plane = crossing.depth * inverse, t = min(max(in_plane, near), far);
    Ints hit = crossing.hit & (in_plane > 0) & (t <= limits_[p]) & (cosine > 1e-6f);
    hit &= abs(t - in_plane) * cosine <= margin;  // or else the ray leaves the box beside it
    const std::int32_t patch_rank = query_.ranks[part.first_patch + triangle.patch];
    if (query_.walls.size()) hit &= ~passes(query_.walls[patch_rank], rays, t, facing);

    Hits& hits = hits_[p];
    const Floats behind = t + min(1e-5f + margin, all(1e-4f)) * min(abs(inverse), all(100));
    limits_[p] = min(only(hit, query_.reach.data ? all(-1) : behind), limits_[p]);
    // If a winner is no longer tied, one that it has beaten may be.
    const Ints is_out = hit & (hits.distance > limits_[p]);
    unsure_ |= is_out & (hits.nearest <= limits_[p]);
    hits.nearest = min(only(hit, t), hits.nearest);
    const Ints rank = patch_rank + ((facing > 0) & BACK), face = Ints{} + int(triangle.number);
    const Ints is_first = (t < hits.distance) | ((t == hits.distance) & (face < hits.face));
    const Ints wins = is_out | (hit & ((rank < hits.rank) | ((rank == hits.rank) & is_first)));
    put(hits.distance, wins, t);
    put(hits.cosine, wins, cosine);
    put(hits.rank, wins, rank);
    put(hits.face, wins, face);
    if (query_.normals.data) {
      const auto& R_PS = poses_in(&part, p).rotation;
      for (int i = 0; i < 3; ++i) {
        const Floats column[3] = {R_PS[0][i], R_PS[1][i], R_PS[2][i]};
        put(hits.normal[i], wins, flip(dot(column, triangle.normal), -facing));
      }
    }
    if (!query_.face.data) return;
    const Floats b = crossing.u * abs(inverse) / triangle.height_b;
    const Floats c = crossing.v * abs(inverse) / triangle.height_c;
    const Floats weights[2][3] = {{1 - b - c, b, c}, {b + c - 1, 1 - b, 1 - c}};
    for (int second = 0; second <= triangle.is_paired; ++second) {
      const Triangle& own = (&triangle)[second];
      const Ints is_on = second ? wins & (b + c > 1) : wins;
      put(hits.triangle, is_on, Ints{} + int(own.number));
      for (int i = 0; i < 2; ++i) {
        put(hits.weights[i], is_on,
            min(max(weights[second][(4 + i - own.corner) % 3], all(0)), all(1)));
      }
    }
  }

  static Ints passes(const Wall& wall, const Packet& rays, Floats t, Floats facing) {
    if (wall.whole || !wall.outward) return Ints{} - (wall.whole != 0);
    Floats square{};
    for (int i = 0; i < 3; ++i) {
      const Floats offset = rays.origin[i] + t * rays.direction[i] - wall.sensor[i];
      square += offset * offset;
    }
    return (facing * wall.outward > 0) | (square < wall.reach * wall.reach);
  }

  void scatter() {
    const Query& q = query_;
    for (unsigned rest = packets_; rest; rest &= rest - 1) {
      const Hits& hits = hits_[lowest_bit(rest)];
      const Ints at = index_[lowest_bit(rest)], hit = hits.distance < INFINITY;
      const Ints row = hit & ((hits.rank & (BACK - 1)) + 1);
      const auto write = [&](const auto& field, std::size_t axes, int axis, auto values) {
        if (!field.data) return;
        auto* const out = field.part(0, axes * q.rows * q.columns).data;
        for (int lane = 0; lane < LANES; ++lane) out[axes * at[lane] + axis] = values[lane];
      };
      write(q.distance, 1, 0, hits.distance);
      write(q.incidence, 1, 0, hit ? hits.cosine : 0);
      const auto look_up = [&](const auto& table) { return [&](int i) { return table[row[i]]; }; };
      write(q.reflectivity, 1, 0, lanes<Floats>(look_up(q.reflectivities)));
      if (q.surface.data) write(q.surface, 1, 0, lanes<Ints>(look_up(q.surfaces)));
      write(q.face, 1, 0, hits.triangle | ~hit);
      for (int i = 0; i < 3; ++i) write(q.normals, 3, i, hit ? hits.normal[i] : 0);
      for (int i = 0; i < 2; ++i) write(q.weights, 2, i, hit ? hits.weights[i] : 0);
    }
  }

  const Query& query_;
  const std::size_t height_ = query_.height(), across_ = query_.across();
  Ints down_[8], right_[8];  // each ray's row and column within a tile
  int level_[8];             // packets on one level have the same rows
  std::size_t top_ = SIZE_MAX;
  Pose X_WS_[8 * LANES];
  struct Kept {
    const Part* part = nullptr;
    unsigned levels = 0;
    Poses poses[8];
  } kept_[8];

  unsigned packets_;  // a bit for each that is in use
  Ints index_[8];     // of each ray in the hits
  Floats directions_[8][3] = {}, origins_[8][3] = {}, rests_[8][3] = {}, limits_[8];
  Hits hits_[8] = {};
  Ints unsure_;
};

void cast_tiles(const Query& query, std::size_t first, std::size_t last) {
  Tile tile(query);
  for (std::size_t number = first; number < last; ++number) tile.cast(number);
}
