// The mouse or a finger in the scene: it turns the view, or drags an entity.

import { byId, notify, setText, showRefusal } from "./dom.js";
import { act } from "./link.js";
import { add, positionOf, scale, subtract } from "./math.js";

const LARGEST_DRAGGED = 9; // m, so that a drag on the ground or on a building turns the view
const HINTS = {
  look: "Drag to look around · right-drag to pan · scroll to zoom",
  move: "Drag a robot, a person or an object · hold Shift to turn it",
};

export class Pointer {
  #isMoving = false; // whether a drag on an entity moves it
  #gesture = null; // what a movement of the pointer does
  #held = null; // the entity that is being dragged

  constructor(canvas, scene, world) {
    this.scene = scene;
    this.world = world;
    // Finding what is under the pointer takes a moment, for which the later events wait.
    let queue = Promise.resolve();
    const inTurn = (job) => (queue = queue.then(job).catch(reportError));
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      inTurn(async () => {
        this.last = event;
        this.#gesture = await this.#begin(event);
      });
    };
    canvas.onpointermove = (event) =>
      inTurn(() => {
        if (!this.#gesture) return;
        this.#gesture(event.clientX - this.last.clientX, event.clientY - this.last.clientY, event);
        this.last = event;
        scene.redraw();
      });
    canvas.onpointerup = canvas.onpointercancel = (event) => inTurn(() => this.#end(event.type === "pointerup"));
    const zoom = (event) => {
      event.preventDefault();
      scene.camera.zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.04 : 0.0012)));
      scene.isAdjusted = true;
      scene.redraw();
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
    byId("move").onclick = () => this.toggleMoving();
    setText(byId("hint"), HINTS.look);
  }

  toggleMoving() {
    this.#isMoving = !this.#isMoving;
    byId("move").setAttribute("aria-pressed", this.#isMoving);
    document.body.classList.toggle("is-moving", this.#isMoving);
    setText(byId("hint"), this.#isMoving ? HINTS.move : HINTS.look);
  }

  /** Show the held entity where the pointer has it, wherever the run has taken it meanwhile. */
  update() {
    const { renderer } = this.scene;
    const held = this.#held;
    renderer.dragged = held ? this.world.stage.entities.findIndex(({ name }) => name === held.name) : -1;
    if (renderer.dragged < 0) return;
    const [x, y, z] = positionOf(this.world.entityPose(renderer.dragged));
    const [c, s] = [Math.cos(held.turn), Math.sin(held.turn)];
    const [toX, toY, toZ] = held.place;
    renderer.drag = [c, -s, 0, toX - c * x + s * y, s, c, 0, toY - s * x - c * y, 0, 0, 1, toZ - z];
  }

  async #begin(event) {
    const { scene } = this;
    const dragging = this.#isMoving && event.button === 0 && this.world.stage && (await this.#grab(event));
    if (dragging) return dragging;
    const pans = event.button > 0 || event.shiftKey;
    return (right, down) => {
      scene.isAdjusted = true;
      if (pans) scene.following = false;
      scene.camera[pans ? "pan" : "orbit"](right, down);
    };
  }

  async #grab(event) {
    const { camera, renderer } = this.scene;
    const hit = await renderer.pick(camera.eye, camera.rayAt(event), camera.far);
    if (!hit || this.scene.sizeOf(hit.handle) > LARGEST_DRAGGED) return null;
    const { name, movable } = this.world.stage.entities[hit.handle];
    if (!movable) {
      notify(`${name} is moved from outside, so it cannot be dragged.`);
      return null;
    }
    const held = { name, place: positionOf(this.world.entityPose(hit.handle)), turn: 0, hasMoved: false };
    const onLevel = (pointer) => {
      const ray = camera.rayAt(pointer);
      const reach = (hit.place[2] - camera.eye[2]) / ray[2];
      return reach > 0 && reach < 30 * camera.distance ? scale(ray, reach) : null;
    };
    this.#held = held;
    this.update();
    this.scene.redraw();
    return (right, down, pointer) => {
      const [from, to] = [onLevel(this.last), onLevel(pointer)];
      if (pointer.shiftKey) held.turn += 0.012 * right;
      else if (from && to) held.place = add(held.place, subtract(to, from));
      held.hasMoved = true;
      this.update();
    };
  }

  async #end(isDropped) {
    const held = this.#held;
    this.#gesture = null;
    if (held?.hasMoved && isDropped) {
      const xyz = this.world.toWorld(held.place);
      await act({ do: "move", entity: held.name, xyz, turn: held.turn }).catch(showRefusal);
    }
    if (this.#held === held) this.#held = null;
    if (this.world.stage) this.update();
    this.scene.redraw();
  }
}
