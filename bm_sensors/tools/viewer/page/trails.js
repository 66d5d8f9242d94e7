// The true and the estimated paths, in the scene and in their legend.

import { byId, cssColor, element, setText } from "./dom.js";

const STYLES = {
  truth: { label: "True", color: [0.05, 0.68, 0.3, 1], width: 5 },
  odometry: { label: "Odometry", color: [1, 0.6, 0, 1], width: 3 },
};
const LOCALISER_COLORS = [[0.25, 0.5, 1, 1], [0.85, 0.3, 0.95, 1], [0.1, 0.8, 0.85, 1], [0.65, 0.45, 0.25, 1]];
const localisers = []; // the kinds of their trails, in the order in which they appeared
const END_WIDTH = 7;

export class Trails {
  #trails = new Map(); // by id

  constructor(overlays, world) {
    this.overlays = overlays;
    this.world = world;
  }

  /** By id, how many points it has of each trail. */
  counts() {
    return Object.fromEntries([...this.#trails].map(([id, { count }]) => [id, count]));
  }

  /** Take a frame's trails. The legend lists those of the followed entity. */
  update(contents, focusName) {
    const known = this.#trails;
    this.#trails = new Map();
    for (const content of contents) {
      const trail = known.get(content.id) ?? newTrail(content);
      this.#trails.set(content.id, trail);
      if (content.points.length || content.first !== trail.count) this.#extend(trail, content);
      trail.row.hidden = content.entity !== focusName;
      if (content.kind !== "truth") setText(trail.row.lastChild, `${content.error.toFixed(2)} m`);
    }
    for (const [id, { row }] of known) {
      if (this.#trails.has(id)) continue;
      row.remove();
      this.overlays.remove(id);
    }
    byId("path-section").hidden = !contents.some(({ entity }) => entity === focusName);
  }

  /** Point n is the end of line n - 1 and the start of line n. A NaN is a gap, and transparent. */
  #extend(trail, { id, first, points }) {
    trail.count = first + points.length / 3;
    if (trail.ends.length < 2 * END_WIDTH * trail.count) {
      const longer = new Float32Array(4 * END_WIDTH * trail.count);
      longer.set(trail.ends);
      trail.ends = longer;
    }
    for (let index = first; index < trail.count; index++) {
      const point = this.world.toLocal(points.subarray(3 * (index - first)));
      const end = Number.isNaN(point[0]) ? Array(END_WIDTH).fill(0) : [...point, ...trail.color];
      if (index) trail.ends.set(end, END_WIDTH * (2 * index - 1));
      trail.ends.set(end, END_WIDTH * 2 * index);
    }
    const lines = trail.ends.subarray(0, 2 * END_WIDTH * (trail.count - 1));
    this.overlays.setLines(id, lines, { width: trail.width, showsThrough: true });
  }
}

function localiserStyle(kind) {
  if (!localisers.includes(kind)) localisers.push(kind);
  const color = LOCALISER_COLORS[localisers.indexOf(kind) % LOCALISER_COLORS.length];
  return { label: `Localiser: ${kind}`, color, width: 3 };
}

function newTrail({ kind }) {
  const style = Object.hasOwn(STYLES, kind) ? STYLES[kind] : localiserStyle(kind);
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = cssColor(style.color);
  const name = element("span", { className: "name" }, swatch, style.label);
  const row = element("div", { className: "pair" }, name, element("span"));
  byId("paths").append(row);
  return { ...style, row, count: 0, ends: new Float32Array() };
}
