// Wires the page's parts together, and asks for one picture after another.

import { byId, isForeignKey, notify, setText } from "./dom.js";
import { Driving } from "./driving.js";
import { Layers } from "./layers.js";
import { Refusal, fetchFrame } from "./link.js";
import { Pointer } from "./pointer.js";
import { Scene } from "./scene.js";
import { SensorTable } from "./sensors.js";
import { Trails } from "./trails.js";
import { LiveTransport, PlaybackTransport } from "./transport.js";
import { Weather } from "./weather.js";
import { World } from "./world.js";

const PERIOD = { moving: 30, still: 100, software: 80 }; // ms between requests, at the least

class Viewer {
  world = new World();
  scene = new Scene(byId("scene"), this.world);
  pointer = new Pointer(byId("scene"), this.scene, this.world);
  layers = new Layers(this.scene.overlays, this.world);
  trails = new Trails(this.scene.overlays, this.world);
  sensors = new SensorTable(this.layers, () => this.scene.redraw());
  weather = new Weather();
  driving = new Driving();
  transport = null;
  focusName = null;

  constructor() {
    const { scene } = this;
    byId("focus").onchange = () => this.#setFocus(byId("focus").value);
    byId("follow").onclick = () => this.#toggleFollowing();
    byId("overview").onclick = () => scene.survey();
    byId("shadows").checked = scene.renderer.shadows = !scene.renderer.isSoftware;
    byId("shadows").onchange = byId("open-roofs").onchange = () => {
      scene.renderer.shadows = byId("shadows").checked;
      scene.opensRoofs = byId("open-roofs").checked;
      scene.redraw();
    };
    const shortcuts = {
      Space: () => this.transport?.toggle(),
      Period: () => this.transport?.step(),
      KeyF: () => this.#toggleFollowing(),
      KeyM: () => this.transport?.isLive && this.pointer.toggleMoving(),
    };
    addEventListener("keydown", (event) => {
      const isForAControl = event.code === "Space" && event.target.matches(":is(button, [type=checkbox]):focus-visible");
      if (!shortcuts[event.code] || isForeignKey(event) || isForAControl) return;
      event.preventDefault();
      if (!event.repeat || event.code === "Period") shortcuts[event.code]();
    });
    // After a click, the keys are for the robot again.
    addEventListener("click", ({ target, detail }) => detail && target.matches("button, [type=checkbox], [type=range]") && target.blur());
    byId("scene").addEventListener("webglcontextlost", () => notify("The browser has dropped the scene. Reload the page.", 0));
  }

  async run() {
    for (;;) {
      const began = performance.now();
      const frame = await fetchFrame({
        time: this.transport?.time ?? 0,
        stage: this.world.stage?.id ?? 0,
        layers: this.layers.versions(),
        trails: this.trails.counts(),
      });
      const { status } = frame;
      if (status.state === "ended") return;
      this.transport ??= "length" in status ? new PlaybackTransport(status.length) : new LiveTransport();
      this.transport.update(frame);
      const hasChanged = frame.bodies && this.#show(frame);
      await (hasChanged ? this.scene.redraw() : new Promise(requestAnimationFrame));
      const moving = this.scene.renderer.isSoftware ? PERIOD.software : PERIOD.moving;
      const period = hasChanged || !this.transport.isPaused ? moving : PERIOD.still;
      await new Promise((wake) => setTimeout(wake, began + period - performance.now()));
    }
  }

  /** Take a frame, and return whether the picture has changed. */
  #show(frame) {
    const { scene } = this;
    const hasMoved = this.world.update(frame) || frame.time !== this.shownTime;
    this.shownTime = frame.time;
    scene.update(frame);
    if (frame.stage) this.#setStage(frame.stage);
    this.pointer.update();
    this.sensors.update(frame.sensors);
    this.trails.update(frame.trails, this.focusName);
    this.weather.update(frame, this.transport.isLive);
    byId("follow").setAttribute("aria-pressed", scene.following);
    setText(byId("loading"), scene.loading ? `Loading ${scene.loading} meshes and textures` : "");
    if (scene.focus >= 0) setText(byId("whereabouts"), this.world.describe(scene.focus));
    return this.layers.update(frame.layers) || hasMoved;
  }

  #setStage({ title, note, entities, sensors }) {
    document.title = `${title} · bm_sensors`;
    setText(byId("title"), title);
    setText(byId("note"), note);
    byId("note").hidden = !note;
    this.weather.setSensors(sensors);
    const carriers = new Set(sensors.map((sensor) => sensor.entity));
    const rank = (entity) => 4 * Boolean(entity.driving) + 2 * carriers.has(entity.name) + (entity.body >= 0);
    const isOffered = (entity, index) => rank(entity) > 1 || (entity.body >= 0 && entity.handle === index);
    const names = entities.filter(isOffered).sort((a, b) => rank(b) - rank(a)).map(({ name }) => name);
    byId("focus").replaceChildren(...names.map((name) => new Option(name, name)));
    byId("focus").hidden = byId("follow").hidden = byId("whereabouts").hidden = !names.length;
    const isFirst = this.focusName === null;
    this.#setFocus(names.includes(this.focusName) ? this.focusName : names[0]);
    if (isFirst) this.scene.surveysOnceLoaded = !(entities[this.scene.focus]?.body >= 0); // nothing to follow
  }

  #setFocus(name) {
    const { entities, sensors } = this.world.stage;
    const index = entities.findIndex((entity) => entity.name === name);
    if (name === this.focusName) this.scene.focus = index;
    else this.scene.follow(index);
    this.focusName = byId("focus").value = name;
    byId("focus").blur();
    this.driving.setEntity(entities[index]);
    this.layers.setStage(name);
    this.sensors.setSensors(sensors, name);
  }

  #toggleFollowing() {
    if (this.scene.following) this.scene.following = false;
    else this.scene.follow(this.scene.focus);
  }
}

let viewer;
try {
  viewer = new Viewer();
  await viewer.run();
  finish();
} catch (error) {
  const isGone = error instanceof TypeError && /fetch|network|load/i.test(error.message);
  if (isGone) finish();
  else finish("stopped", error.message);
  if (!(isGone || error instanceof Refusal)) throw error;
}

/** Say that no more pictures will come. The last one can still be turned and zoomed. */
function finish(state = "ended", reason = endingText()) {
  viewer?.driving.setEntity(null);
  document.body.classList.add("is-over");
  document.body.classList.remove("is-live", "is-playback");
  byId("play").hidden = true;
  setText(byId("state"), state);
  notify(reason, 0);
}

function endingText() {
  const duration = viewer?.transport?.endsSoon;
  if (!duration) return "bm-sensors has ended. Start it again, and open the new address.";
  return `The run has ended. Its duration is ${duration} s; with --set duration=null it goes on until Ctrl-C.`;
}
