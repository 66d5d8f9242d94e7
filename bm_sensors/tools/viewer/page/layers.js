// The sensors' topics that are shown: scans, clouds and lines in the scene, and images beside it.

import { byId, element } from "./dom.js";
import { localEnds } from "./overlays.js";

const SCAN_COLORS = [[1, 0.16, 0.22, 1], [0.95, 0.2, 0.85, 1], [1, 0.5, 0, 1], [0.55, 0.25, 1, 1]];
const BY_HEIGHT = [0, 0, 0, 0];
// How many layers of each kind are shown at first, besides the followed robot's points and lines.
// A camera's images cost the run time to render.
const AT_FIRST = { scan: 16, range: 16, lines: 16, cloud: 2, image: 2 };

export class Layers {
  #chosen = new Map(); // by topic, whether the user wants it; others follow `AT_FIRST`
  #layers = new Map(); // by topic

  constructor(overlays, world) {
    this.overlays = overlays;
    this.world = world;
  }

  /** Take the world's stage. The followed entity's sensors come first. */
  setStage(focusName) {
    const known = this.#layers;
    const room = { ...AT_FIRST };
    const isOwn = (sensor) => Number(sensor.entity === focusName);
    let scans = 0;
    this.#layers = new Map();
    for (const sensor of this.world.stage.sensors.toSorted((a, b) => isOwn(b) - isOwn(a))) {
      for (const { topic, kind } of sensor.layers) {
        const layer = known.get(topic) ?? { topic, version: "" };
        const repeatsAnImage = kind === "cloud" && sensor.layers.some((other) => other.kind === "image");
        layer.kind = kind;
        layer.color = kind === "scan" ? SCAN_COLORS[scans++ % SCAN_COLORS.length] : BY_HEIGHT;
        this.#layers.set(topic, layer);
        const hasRoom = () => room[kind]-- > 0 || (sensor.entity === focusName && kind !== "image");
        this.#show(layer, this.#chosen.get(topic) ?? (!repeatsAnImage && hasRoom()));
      }
    }
    for (const [topic, layer] of known) if (!this.#layers.has(topic)) this.#show(layer, false);
  }

  get(topic) {
    return this.#layers.get(topic);
  }

  choose(topic, isShown) {
    this.#chosen.set(topic, isShown);
    this.#show(this.#layers.get(topic), isShown);
  }

  /** By topic, the version that it has of each layer that is shown. */
  versions() {
    const shown = [...this.#layers.values()].filter((layer) => layer.isShown);
    return Object.fromEntries(shown.map(({ topic, version }) => [topic, version]));
  }

  /** Take a frame's layers, and return whether any has changed. */
  update(contents) {
    let hasChanged = false;
    for (const { topic, version, points, pose, lines, image } of contents) {
      const layer = this.#layers.get(topic);
      if (!layer?.isShown || version === layer.version) continue;
      hasChanged = true;
      layer.version = points || lines || image ? version : "";
      layer.figure?.classList.toggle("silent", !image);
      if (points) {
        const size = layer.kind === "scan" || points.length < 3000 ? 4 : 2;
        this.overlays.setPoints(topic, points, { pose: this.world.onBody(-1, pose), color: layer.color, size });
      } else if (lines) {
        this.overlays.setLines(topic, localEnds(lines, this.world.origin), { width: 2, showsThrough: true });
      } else if (image) {
        paint(layer.figure.firstChild, image);
      } else {
        this.overlays.remove(topic);
      }
    }
    return hasChanged;
  }

  #show(layer, isShown) {
    layer.isShown = isShown;
    if (!isShown) {
      layer.version = "";
      layer.figure?.remove();
      layer.figure = null;
      this.overlays.remove(layer.topic);
    } else if (layer.kind === "image" && !layer.figure) {
      const parts = [element("canvas"), element("figcaption", {}, layer.topic)];
      const figure = element("figure", { className: "silent" }, ...parts);
      figure.onclick = () => figure.classList.toggle("large");
      byId("images").append((layer.figure = figure));
    }
  }
}

async function paint(canvas, jpeg) {
  const bitmap = await createImageBitmap(new Blob([jpeg]));
  [canvas.width, canvas.height] = [bitmap.width, bitmap.height];
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
}
