// The 3D view as a whole: it follows a robot, opens the roof above it, and shows the weather.

import { Camera } from "./camera.js";
import { add, clamp, headingOf, length, positionOf, subtract, transform, wrapAngle } from "./math.js";
import { strip } from "./overlays.js";
import { NO_CEILING, Renderer } from "./renderer.js";

const HEADROOM = 1.9; // m above a robot, below which nothing counts as a roof
const CUT_SHARE = 0.62; // of the height from a robot to the roof, at which walls are cut
const HIGHEST_CUT = 3.5; // m above a robot
const PROBE_EVERY = 1000; // ms
const MARKER = [[0.3, 0, 0], [-0.2, 0.18, 0], [-0.08, 0, 0], [-0.2, -0.18, 0], [0.3, 0, 0]];

export class Scene {
  opensRoofs = true;
  following = true;
  isAdjusted = false; // whether the user has changed the view since it was last set
  surveysOnceLoaded = false;
  isMeasured = false; // whether the entities' sizes are up to date
  focus = -1; // the entity that is followed
  #sizes = new Map(); // by handle
  #heading = null; // that the camera has turned with
  #probedAt = -Infinity;
  #drawnAt = 0;
  #floor = null; // the height of the grid, where the world has no ground
  #latest = Promise.resolve(); // the drawing that is under way or done
  #next = null; // the one that waits for it

  constructor(canvas, world) {
    this.world = world;
    this.camera = new Camera(canvas);
    this.renderer = new Renderer(canvas, world, () => this.#onLoad());
    this.overlays = this.renderer.overlays;
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  get loading() {
    return this.renderer.surfaces.loading;
  }

  update(frame) {
    if (frame.stage) {
      this.renderer.surfaces.setStage();
      this.isMeasured = false;
    }
    this.renderer.surfaces.update(frame.frames);
    this.renderer.visibility = frame.visibility;
    this.weather = { rain: frame.rain, time: frame.time };
  }

  /** Follow an entity from behind. */
  follow(entity) {
    this.focus = entity;
    this.following = entity >= 0;
    this.isAdjusted = false;
    this.#heading = null;
    this.#probedAt = -Infinity;
    this.redraw();
  }

  /** Look at all that is not mere ground. */
  survey() {
    const boxes = this.renderer.surfaces.boxes();
    const isGround = ({ low, high }) => {
      const [width, depth, height] = subtract(high, low);
      return Math.min(width, depth) > 25 * height;
    };
    const things = boxes.filter((box) => !isGround(box));
    if (this.focus >= 0) {
      const place = positionOf(this.world.entityPose(this.focus));
      things.push({ low: place, high: place });
    }
    this.following = false;
    if (things.length || boxes.length) this.camera.survey(union(things.length > 1 || !boxes.length ? things : boxes));
    this.redraw();
  }

  /** The diagonal of the box about an entity and its riders, m. It is 0 for one without shapes. */
  sizeOf(handle) {
    return this.#sizes.get(handle) ?? 0;
  }

  /** Draw at the browser's next opportunity. The promise tells when that has been done. */
  redraw() {
    this.#next ??= this.#latest.then(() => new Promise(requestAnimationFrame)).then((now) => {
      [this.#latest, this.#next] = [this.#next, null];
      return this.world.stage && this.#draw(now);
    });
    return this.#next;
  }

  #onLoad() {
    this.isMeasured = false;
    if (!this.loading) this.#probedAt = Math.min(this.#probedAt, performance.now() - PROBE_EVERY / 2);
    this.redraw();
  }

  #draw(now) {
    const { renderer, world } = this;
    if (!this.isMeasured) this.#measure();
    if (this.surveysOnceLoaded && !this.loading) {
      this.surveysOnceLoaded = false;
      if (!this.isAdjusted) this.survey();
    }
    const seconds = (now - this.#drawnAt) / 1000;
    this.#drawnAt = now;
    renderer.focus = world.stage.entities[this.focus]?.handle ?? -1;
    renderer.peephole = 0;
    if (this.focus >= 0) {
      if (this.following) this.#chase(seconds);
      this.#probe(now);
    }
    this.#markShapelessRobots();
    this.#drawGrid();
    this.#drawRain();
    return renderer.draw(this.camera);
  }

  #measure() {
    const byHandle = new Map();
    for (const box of this.renderer.surfaces.boxes()) {
      byHandle.set(box.handle, union([box, byHandle.get(box.handle) ?? box]));
    }
    this.#sizes = new Map([...byHandle].map(([handle, { low, high }]) => [handle, length(subtract(high, low))]));
    this.isMeasured = true;
  }

  #chase(seconds) {
    const { camera, world } = this;
    const { driving, handle } = world.stage.entities[this.focus];
    const pose = world.entityPose(this.focus);
    const heading = headingOf(pose) + (driving?.forward ?? 0);
    const size = this.sizeOf(handle) || 1;
    if (!this.isAdjusted) camera.distance = 3 + 5.5 * size;
    if (this.#heading === null) {
      camera.yaw = heading + 0.35;
      camera.pitch = 0.74;
      camera.tilt = 0.13;
      this.#heading = heading;
    }
    const turn = wrapAngle(heading - this.#heading) * (1 - Math.exp(-seconds / 0.7));
    this.#heading += turn;
    camera.yaw += turn;
    camera.target = positionOf(pose);
    this.renderer.peephole = clamp(0.9 * size, 0.5, camera.distance / 4);
  }

  /** Look up for a roof and down for a floor, now and then. */
  async #probe(now) {
    const { renderer } = this;
    if (!this.opensRoofs) renderer.ceiling = NO_CEILING;
    const wait = this.#probedAt + PROBE_EVERY - now;
    clearTimeout(this.probeTimer);
    if (wait > 0) {
      this.probeTimer = setTimeout(() => this.redraw(), wait + 20); // even if nothing else moves
      return;
    }
    this.#probedAt = now;
    const place = positionOf(this.world.entityPose(this.focus));
    const head = add(place, [0, 0, HEADROOM]);
    const options = { ceiling: NO_CEILING, ignored: renderer.focus };
    const before = [renderer.ceiling, renderer.ground, this.#floor].join();
    const [roof, ground] = await Promise.all([
      this.opensRoofs && renderer.pick(head, [0, 0, 1], 50, options),
      this.loading || renderer.pick(add(place, [0, 0, 0.3]), [0, 0, -1], 2000, options),
    ]);
    if (roof) {
      renderer.ceiling = place[2] + Math.min(CUT_SHARE * (roof.place[2] - place[2]), HIGHEST_CUT);
      this.roofedAt = place;
    } else if (this.roofedAt && length(subtract(place, this.roofedAt)) > Math.min(this.camera.distance, 12)) {
      renderer.ceiling = NO_CEILING; // only now, as the roof would hide a robot that has just left
    }
    this.#floor = ground ? null : -this.world.origin[2];
    if (ground?.place && Math.abs(ground.place[2] - renderer.ground) > 0.03) renderer.ground = ground.place[2];
    if ([renderer.ceiling, renderer.ground, this.#floor].join() !== before) this.redraw();
  }

  #markShapelessRobots() {
    const { entities, sensors } = this.world.stage;
    const carriers = new Set(sensors.map((sensor) => sensor.entity));
    const ends = entities.flatMap(({ name, handle }, index) => {
      if (!carriers.has(name) || this.sizeOf(handle) || this.loading) return [];
      const pose = this.world.entityPose(index);
      return strip(MARKER.map((point) => transform(pose, point)), [0.1, 0.35, 0.85, 1]);
    });
    this.overlays.setLines("markers", ends, { width: 4, showsThrough: true });
  }

  #drawGrid() {
    const ends = [];
    const pitch = 10 ** Math.round(Math.log10(this.camera.distance / 8));
    const [x, y] = this.camera.target.map((value) => pitch * Math.round(value / pitch));
    const [z, reach, color] = [this.#floor, 40 * pitch, [0.35, 0.42, 0.52, 0.3]];
    for (let line = -40; z !== null && line <= 40; line++) {
      ends.push(...strip([[x + line * pitch, y - reach, z], [x + line * pitch, y + reach, z]], color));
      ends.push(...strip([[x - reach, y + line * pitch, z], [x + reach, y + line * pitch, z]], color));
    }
    this.overlays.setLines("grid", ends, { width: 1 });
  }

  #drawRain() {
    const { rain, time } = this.weather;
    const { target, distance } = this.camera;
    const ends = [];
    for (let drop = 0; drop < Math.min(90 * Math.sqrt(rain), 1200); drop++) {
      const share = (salt, shift = 0) => (((Math.sin(drop * salt) * 43758.5453 + shift) % 1) + 1) % 1;
      const [x, y] = [share(12.9898), share(78.233)].map((each) => (each - 0.5) * 1.6 * distance);
      const top = add(target, [x, y, 0.7 * distance * share(37.719, -1.3 * time)]);
      ends.push(...strip([top, add(top, [0, 0, -distance / 35])], [0.3, 0.42, 0.62, 0.55]));
    }
    this.overlays.setLines("rain", ends, { width: 1 });
  }
}

function union(boxes) {
  const corner = (side, pick) =>
    [0, 1, 2].map((axis) => boxes.reduce((best, box) => pick(best, box[side][axis]), boxes[0][side][axis]));
  return { low: corner("low", Math.min), high: corner("high", Math.max) };
}
