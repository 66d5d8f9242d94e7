// Drives the followed robot by keys or by the stick. The run stops it unless the page keeps asking.

import { byId, isForeignKey, setText, showRefusal } from "./dom.js";
import { act, actOnLeaving } from "./link.js";
import { clamp } from "./math.js";

const REPEAT_EVERY = 200; // ms
const KEYS = {
  KeyW: ["linear", 1],
  ArrowUp: ["linear", 1],
  KeyS: ["linear", -1],
  ArrowDown: ["linear", -1],
  KeyA: ["angular", 1],
  ArrowLeft: ["angular", 1],
  KeyD: ["angular", -1],
  ArrowRight: ["angular", -1],
  KeyQ: ["lateral", 1],
  KeyE: ["lateral", -1],
  KeyX: ["vertical", 1],
  KeyZ: ["vertical", -1],
};

export class Driving {
  #entity = null;
  #keys = new Set();
  #stick = { linear: 0, angular: 0 };
  #isUnderWay = false; // whether the last command was not a stop
  #waiting = 0; // commands that the run has yet to take

  constructor() {
    addEventListener("keydown", (event) => {
      if (!KEYS[event.code] || !this.#entity || isForeignKey(event)) return;
      event.preventDefault();
      if (this.#keys.has(event.code)) return;
      this.#keys.add(event.code);
      this.#send();
    });
    addEventListener("keyup", (event) => this.#keys.delete(event.code) && this.#send());
    // After each of these, a key's release would go elsewhere. macOS reports none under Command.
    addEventListener("blur", () => this.#letGo());
    addEventListener("contextmenu", (event) => event.defaultPrevented || this.#letGo());
    addEventListener("keydown", (event) => event.key === "Meta" && this.#letGo());
    addEventListener("pagehide", () => {
      if (this.#isUnderWay) actOnLeaving({ do: "drive", entity: this.#entity.name });
    });
    setInterval(() => this.#isUnderWay && !this.#waiting && this.#send(), REPEAT_EVERY);

    const pad = byId("stick");
    pad.onpointerdown = (event) => {
      pad.setPointerCapture(event.pointerId);
      this.#tilt(event);
    };
    pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && this.#tilt(event);
    pad.onlostpointercapture = () => this.#letGo();
    byId("speed").oninput = () => this.#showSpeed();
  }

  /** Drive this entity from now on, if it can be driven. */
  setEntity(entity) {
    const driving = entity?.driving;
    if (driving && entity.name === this.#entity?.name) return;
    this.#letGo();
    this.#entity = driving ? entity : null;
    byId("driving").hidden = !driving;
    if (!driving) return;
    byId("strafing").hidden = !driving.strafes;
    byId("flying").hidden = !driving.flies;
    byId("scripted").hidden = !driving.scripted;
    byId("speed").max = Math.max(driving.max_speed ?? 3, 0.1);
    byId("speed").value = 0.7;
    this.#showSpeed();
  }

  #showSpeed() {
    setText(byId("speed-value"), `${byId("speed").valueAsNumber.toFixed(2)} m/s`);
  }

  #tilt({ clientX, clientY }) {
    const { left, top, width } = byId("stick").getBoundingClientRect();
    const share = (pixels) => {
      const value = clamp((width / 2 - pixels) / (0.35 * width), -1, 1);
      return Math.abs(value) < 0.12 ? 0 : value;
    };
    this.#stick = { linear: share(clientY - top), angular: share(clientX - left) };
    if (this.#waiting) this.#showKnob(this.#shares());
    else this.#send();
  }

  #letGo() {
    this.#keys.clear();
    this.#stick = { linear: 0, angular: 0 };
    this.#send();
  }

  /** How much of each top speed is asked for, from -1 to 1. */
  #shares() {
    const shares = { ...this.#stick, lateral: 0, vertical: 0 };
    for (const [axis, sign] of [...this.#keys].map((code) => KEYS[code])) {
      shares[axis] = clamp(shares[axis] + sign, -1, 1);
    }
    return shares;
  }

  #showKnob({ linear, angular }) {
    const pixels = -33 / Math.max(Math.hypot(linear, angular), 1);
    byId("knob").style.translate = `${pixels * angular}px ${pixels * linear}px`;
  }

  async #send() {
    if (!this.#entity) return;
    const { name, driving } = this.#entity;
    const shares = this.#shares();
    const speed = byId("speed").valueAsNumber;
    const speeds = {
      linear: shares.linear * speed,
      angular: shares.angular * Math.min(driving.max_angular_speed ?? 1, 1),
      lateral: driving.strafes ? shares.lateral * speed : 0,
      vertical: driving.flies ? shares.vertical * speed : 0,
    };
    this.#showKnob(shares);
    const wasUnderWay = this.#isUnderWay;
    this.#isUnderWay = Object.values(speeds).some(Boolean);
    if (!(wasUnderWay || this.#isUnderWay)) return;
    this.#waiting++;
    await act({ do: "drive", entity: name, ...speeds }).catch(showRefusal);
    this.#waiting--;
  }
}
