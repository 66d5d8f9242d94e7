// Casts a query tile by tile: moves its rays into each part's frame P, and tests the triangles.

#include "caster/descent.inc"

constexpr std::int32_t BACK = 1 << 30;  // added to the rank of a face that looks away

// What a packet has met so far. Surfaces that rounding cannot tell apart are *tied*: those met
// before `limit`, which is just behind the nearest. The one of the lowest `rank` wins, and then the
// nearer and the lower triangle, so that the order of the tests does not matter.
struct Hits {
  Floats distance, nearest, cosine, normal[3], weights[2];
  Ints rank, triangle;
};

// The poses X_PS for the rays of a packet. For world rays, `position` + `rest` is P's in the world.
struct Poses {
  Floats rotation[3][3], position[3], rest[3];
};

class Tile {
 public:
  Tile(const Query& query, const Tiling& tiling) : query_(query), tiling_(tiling) {
    const std::size_t width = tiling.packet_width, across = tiling.width / width;
    for (std::size_t p = 0; p < 8; ++p) {
      level_[p] = p / across;
      for (std::size_t lane = 0; lane < LANES; ++lane) {
        down_[p][lane] = level_[p] * (LANES / width) + lane / width;
        right_[p][lane] = p % across * width + lane % width;
      }
    }
  }

  void cast(std::size_t number) {
    const Sweep& sweep = *query_.sweep;
    gather(number / tiling_.across * tiling_.height, number % tiling_.across * tiling_.width);
    Packet rays[8];
    place(sweep.home, packets_, rays);
    do {
      is_unsure_ = false;
      for (Hits& hits : hits_) hits.distance = hits.nearest = all(INFINITY), hits.rank = Ints{};
      if (sweep.home) trace(*sweep.home, *sweep.home->tree, packets_, rays);
      auto visit = [&](const Node& node, int child, unsigned packets) {
        for (unsigned rest = packets; rest; rest &= rest - 1) {
          const int p = lowest_bit(rest);
          Floats near, far;
          if (!bits(rays[p].crosses(node, child, limits_[p], near, far))) packets ^= 1 << p;
        }
        if (packets) enter(sweep.stage.parts[sweep.items[node.child[child] / 8].number], packets);
        return packets;
      };
      if (!sweep.items.empty()) Descent(&sweep.nodes[0], rays, limits_, visit).run(packets_, false);
    } while (is_unsure_);  // a second round starts with the final limits, and so is sure
    scatter();
  }

 private:
  // Reads the rays of the tile that begins at a row and a column. At the edges, some are repeated.
  void gather(std::size_t top, std::size_t left) {
    const Query& q = query_;
    if (top != top_) {
      top_ = top;
      for (Kept& kept : kept_) kept.levels = 0;
      truth::BodyPath path(*q.timeline, q.body);
      for (std::size_t i = 0; i < tiling_.height && top + i < q.rows && !q.in_world; ++i) {
        const bool is_same = i && q.times[top + i] == q.times[top + i - 1];
        X_WS_[i] = is_same ? X_WS_[i - 1] : path.pose(q.times[top + i]) * q.X_BS;
      }
    }
    packets_ = 0;
    for (int p = 0; p < 8; ++p) {
      if (top + down_[p][0] >= q.rows || left + right_[p][0] >= q.columns) continue;
      packets_ |= 1 << p;
      Floats* const direction = directions_[p];
      Floats reach = all(FAR);
      for (int lane = 0; lane < LANES; ++lane) {
        const std::size_t row = std::min(top + down_[p][lane], q.rows - 1);
        const std::size_t column = tiling_.order[std::min(left + right_[p][lane], q.columns - 1)];
        index_[p][lane] = row * q.columns + column;
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i) {
          direction[i][lane] = read<float>(q.directions, row, column, i);
          if (q.in_world) {
            const double origin = read<double>(q.origins, row, column, i);
            origins_[p][i][lane] = origin, rests_[p][i][lane] = origin - float(origin);
          } else if (q.origins.data) {
            origins_[p][i][lane] = read<float>(q.origins, row, column, i);
          }
        }
        if (q.reach.data) reach[lane] = read<float>(q.reach, row, column, 0);
      }
      limits_[p] = reach > 0 ? min(reach, all(FAR)) : all(-1);
    }
  }

  // Returns the poses of a packet in a part, or in the world. They are kept while the rows last.
  const Poses& poses_in(const Part* part, int p) {
    const Query& q = query_;
    const bool is_home = part == q.sweep->home;
    Kept& kept = kept_[is_home ? 0 : 1 + (part - q.sweep->stage.parts.data()) % 7];
    if (kept.part != part) kept.part = part, kept.levels = 0;
    Poses& poses = kept.poses[level_[p]];
    if (kept.levels >> level_[p] & 1) return poses;
    kept.levels |= 1 << level_[p];
    const std::int64_t body = part ? part->body : truth::STATIC;
    const Vector centre = part ? part->tree->centre : Vector{};
    truth::BodyPath path(*q.timeline, body);
    Pose X;
    for (std::size_t lane = 0, before = 0; lane < LANES; ++lane) {
      const std::size_t row = std::min(top_ + down_[p][lane], q.rows - 1);
      if (!lane || q.times[row] != q.times[before]) {
        X = q.in_world ? Pose{} : body == q.body ? q.X_BS : X_WS_[row - top_];
        if (body != truth::STATIC && body != q.body) {
          const auto [p_WB, R_WB] = path.pose(q.times[row]);
          const truth::Rotation R_BW{{R_WB.x.x, R_WB.y.x, R_WB.z.x},
                                     {R_WB.x.y, R_WB.y.y, R_WB.z.y},
                                     {R_WB.x.z, R_WB.y.z, R_WB.z.z}};
          X.position = q.in_world ? p_WB + R_WB * centre : R_BW * (X.position - p_WB) - centre;
          X.rotation = R_BW * X.rotation;
        } else {
          X.position = q.in_world ? centre : X.position - centre;
        }
      }
      before = row;
      double numbers[4][3];
      std::memcpy(numbers, &X, sizeof numbers);
#pragma GCC unroll 3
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
      Floats o[3] = {}, reach{}, square{};
      for (int i = 0; i < 3 && query_.origins.data; ++i) {
        o[i] = origins_[p][i];
        if (query_.in_world) o[i] = (o[i] - X.position[i]) + (rests_[p][i] - X.rest[i]);
      }
      Packet& packet = rays[p];
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) {
        const Floats* const R = X.rotation[i];
        const Floats direction = R[0] * d[0] + R[1] * d[1] + R[2] * d[2];
        packet.origin[i] = R[0] * o[0] + R[1] * o[1] + R[2] * o[2];
        if (!query_.in_world) packet.origin[i] += X.position[i];
        packet.direction[i] = direction;
        packet.inverse[i] = 1 / flip(max(abs(direction), all(1e-18f)), direction);
        reach += abs(packet.origin[i]), square += direction * direction;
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
    const std::int32_t* const ranks = &query_.sweep->stage.ranks[part.first_patch];
    const auto is_passed = [&](std::int32_t rank) { return query_.walls[rank].whole != 0; };
    if (query_.walls && std::all_of(ranks, ranks + part.tree->patch_count, is_passed)) return;
    Packet rays[8];
    place(&part, packets, rays);
    if (part.animation < 0) return trace(part, *part.tree, packets, rays);
    const std::int64_t* const frames = query_.frames + part.animation * query_.rows + top_;
    const int rows = std::min(tiling_.height, query_.rows - top_);
    for (int first = 0, last = 0; first < rows; first = last) {
      while (last < rows && frames[last] == frames[first]) ++last;
      Packet some[8];
      for (unsigned rest = packets; rest; rest &= rest - 1) {
        const int p = lowest_bit(rest);
        const Ints row = down_[p] < rows ? down_[p] : rows - 1;
        some[p] = rays[p], some[p].start = (row >= first) & (row < last) ? rays[p].start : INFINITY;
      }
      trace(part, *query_.frame_trees[frames[first]], packets, some);
    }
  }

  void trace(const Part& part, Tree& tree, unsigned packets, const Packet* rays) {
    tree.build();
    auto visit = [&](const Node& node, int child, unsigned packets) {
      const Triangle* const triangles = &tree.triangles[node.child[child] / 8];
      unsigned changed = 0;
      for (; packets; packets &= packets - 1) {
        const int p = lowest_bit(packets);
        Floats near, far;
        const Ints inside = rays[p].crosses(node, child, limits_[p], near, far);
        if (!bits(inside)) continue;
        const Floats margin = node.margin[child] + ROUNDING * near;
        for (unsigned i = 0; i < node.child[child] % 8; ++i) {
          changed |= test(part, triangles[i], p, rays[p], inside, near, far, margin) << p;
        }
      }
      return changed;
    };
    Descent(tree.nodes.data(), rays, limits_, visit).run(packets, true);
  }

  // The test of Möller and Trumbore, scaled so that u, v and w are how far within each edge a ray
  // passes. One that misses by less than its rounding `margin` hits, so that none can slip between
  // neighbours. The hit is kept within the leaf's box, so that culling by boxes loses none.
  __attribute__((always_inline)) bool test(const Part& part, const Triangle& triangle, int p,
                                           const Packet& rays, Ints hit, Floats near, Floats far,
                                           Floats margin) {
    const Floats *const o = rays.origin, *const d = rays.direction;
    const Floats a[3] = {triangle.a[0] - o[0], triangle.a[1] - o[1], triangle.a[2] - o[2]};
    const Floats moment[3] = {a[1] * d[2] - a[2] * d[1], a[2] * d[0] - a[0] * d[2],
                              a[0] * d[1] - a[1] * d[0]};
    const Floats facing = dot(d, triangle.normal), cosine = abs(facing);
    const Floats u = flip(dot(moment, triangle.along_ac), facing);
    const Floats v = flip(dot(moment, triangle.along_ba), facing);
    const Floats whole = cosine * triangle.height;
    const Floats weights[2] = {u * triangle.share, v * (1 - triangle.share)};
    const Floats w = whole - weights[0] - weights[1];
    hit &= min(min(u, v), w) >= -margin;
    if (!bits(hit)) return false;

    const Floats in_plane = dot(a, triangle.normal) / facing, t = min(max(in_plane, near), far);
    hit &= (in_plane > 0) & (t <= limits_[p]) & (cosine > 1e-6f);
    const std::int32_t patch_rank = query_.sweep->stage.ranks[part.first_patch + triangle.patch];
    if (query_.walls) hit &= ~passes(query_.walls[patch_rank], rays, t, facing);
    if (!bits(hit)) return false;

    Hits& hits = hits_[p];
    const Floats behind = t + (5e-6f + margin) / max(cosine, all(0.01f));
    const Floats limit = hit ? min(query_.reach.data ? all(-1) : behind, limits_[p]) : limits_[p];
    // If a winner is no longer tied, one that it has beaten may be.
    const Ints is_out = hit & (hits.distance > limit);
    is_unsure_ |= bits(is_out & (hits.nearest <= limit));
    limits_[p] = limit, hits.nearest = hit ? min(t, hits.nearest) : hits.nearest;
    const Ints rank = patch_rank + ((facing > 0) & BACK), number = Ints{} + int(triangle.number);
    const Ints is_first = (t < hits.distance) | ((t == hits.distance) & (number < hits.triangle));
    const Ints wins = is_out | (hit & ((rank < hits.rank) | ((rank == hits.rank) & is_first)));
    hits.distance = wins ? t : hits.distance, hits.cosine = wins ? cosine : hits.cosine;
    hits.rank = wins ? rank : hits.rank, hits.triangle = wins ? number : hits.triangle;
    if (query_.normals) {
      const auto& R_PS = poses_in(&part, p).rotation;
      for (int i = 0; i < 3; ++i) {
        const Floats column[3] = {R_PS[0][i], R_PS[1][i], R_PS[2][i]};
        hits.normal[i] = wins ? flip(dot(column, triangle.normal), -facing) : hits.normal[i];
      }
    }
    for (int i = 0; i < 2 && query_.barycentric; ++i) {
      const int corner = (4 + i - triangle.corner) % 3;  // A, B or C
      const Floats weight = min(max((corner ? weights[corner - 1] : w) / whole, all(0)), all(1));
      hits.weights[i] = wins ? weight : hits.weights[i];
    }
    return true;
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
    const Query q = query_;
    const Stage& stage = q.sweep->stage;
    for (unsigned rest = packets_; rest; rest &= rest - 1) {
      const int p = lowest_bit(rest);
      const Hits& hits = hits_[p];
      for (int lane = 0; lane < LANES; ++lane) {
        const std::size_t at = index_[p][lane], rank = hits.rank[lane] & (BACK - 1);
        const bool hit = hits.distance[lane] < INFINITY;
        q.distance[at] = hits.distance[lane];
        if (q.incidence) q.incidence[at] = hit ? hits.cosine[lane] : 0;
        if (q.reflectivity) q.reflectivity[at] = hit ? stage.reflectivity[rank] : 0;
        if (q.surface) q.surface[at] = hit ? stage.surface[rank] : -1;
        if (q.triangle) q.triangle[at] = hit ? hits.triangle[lane] : -1;
        for (int i = 0; i < 3 && q.normals; ++i) {
          q.normals[3 * at + i] = hit ? hits.normal[i][lane] : 0;
        }
        for (int i = 0; i < 2 && q.barycentric; ++i) {
          q.barycentric[2 * at + i] = hit ? hits.weights[i][lane] : 0;
        }
      }
    }
  }

  const Query& query_;
  const Tiling& tiling_;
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
  std::size_t index_[8][LANES];
  Floats directions_[8][3], origins_[8][3], rests_[8][3], limits_[8];  // a double is two floats
  Hits hits_[8] = {};
  bool is_unsure_;
};

void cast_tiles(const Query& query, const Tiling& tiling, std::size_t first, std::size_t last) {
  Tile tile(query, tiling);
  for (std::size_t number = first; number < last; ++number) tile.cast(number);
}
