// The controls of time. A live run keeps its own time, and in a recording the page does.

import { byId, setText, showRefusal } from "./dom.js";
import { act } from "./link.js";

const seconds = (value) => `${value.toFixed(2)} s`;

export class LiveTransport {
  isLive = true;
  time = 0;
  endsSoon = null; // the run's duration, once that is near

  constructor() {
    document.body.classList.add("is-live");
    byId("play").onclick = () => this.toggle();
    byId("step").onclick = () => this.step();
    byId("reset").onclick = () => send("reset");
  }

  toggle() {
    send(this.isPaused ? "resume" : "pause");
  }

  step() {
    if (this.isPaused) send("step");
  }

  update({ status, time }) {
    this.isPaused = status.paused;
    setText(byId("play"), status.paused ? "Resume" : "Pause");
    byId("step").disabled = !status.paused;
    if (time !== undefined) {
      this.endsSoon = status.duration && time > status.duration - 5 ? status.duration : null;
      setText(byId("time"), seconds(time) + (status.duration ? ` of ${status.duration}` : ""));
    }
    const isRunning = status.state === "running" && !status.paused;
    const state = status.paused ? "paused" : status.state;
    setText(byId("state"), isRunning && status.speed ? `running at ${status.speed.toFixed(2)}× real time` : state);
  }
}

function send(what) {
  act({ do: what }).catch(showRefusal);
}

export class PlaybackTransport {
  isLive = false;
  isPaused = false;
  #time = 0;
  #since = performance.now();

  constructor(length) {
    this.length = length;
    document.body.classList.add("is-playback");
    byId("play").onclick = () => this.toggle();
    byId("seek").max = length;
    byId("seek").oninput = () => (this.#time = byId("seek").valueAsNumber);
  }

  /** The time to show now, in seconds after the recording's start. */
  get time() {
    const now = performance.now();
    if (!this.isPaused && !byId("seek").matches(":active")) {
      // A hidden tab asks for nothing, and must not find the recording over when it comes back.
      const elapsed = Math.min((now - this.#since) / 1000, 1);
      this.#time = Math.min(this.#time + elapsed * byId("playback-speed").value, this.length);
      this.isPaused = this.#time === this.length;
    }
    this.#since = now;
    return this.#time;
  }

  toggle() {
    const { time } = this;
    if (this.isPaused && time === this.length) this.#time = 0;
    this.isPaused = !this.isPaused;
  }

  step() {
    this.isPaused = true;
    this.#time = Math.min(this.#time + 0.1, this.length);
  }

  update({ status }) {
    setText(byId("play"), this.isPaused ? "Play" : "Pause");
    if (!byId("seek").matches(":active")) byId("seek").value = this.#time;
    setText(byId("time"), `${seconds(status.position)} of ${+this.length.toFixed(2)}`);
    setText(byId("state"), status.state);
  }
}
