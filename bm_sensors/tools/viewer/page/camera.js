// The user's view, which orbits a target.

import { add, clamp, direction, perspective, scale, subtract, unit, viewAxes } from "./math.js";

const SLOPE = Math.tan((24 * Math.PI) / 180); // of half the vertical field of view

export class Camera {
  target = [0, 0, 0];
  distance = 10;
  yaw = 0; // of the direction in which it looks
  pitch = 0.7; // downwards, to the target
  tilt = 0; // by which it looks above the target, to show more of what lies ahead

  constructor(canvas) {
    this.canvas = canvas;
  }

  get forward() {
    return direction(this.yaw, this.tilt - this.pitch);
  }

  get eye() {
    return subtract(this.target, scale(direction(this.yaw, -this.pitch), this.distance));
  }

  get far() {
    return Math.max(100 * this.distance, 2000);
  }

  get #aspect() {
    return this.canvas.clientWidth / this.canvas.clientHeight;
  }

  viewProjection() {
    return perspective(this.eye, this.forward, SLOPE * this.#aspect, SLOPE, this.distance / 20, this.far);
  }

  /** The direction of the ray through a pointer event's pixel. */
  rayAt({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const [right, up] = viewAxes(this.forward);
    const across = ((2 * (clientX - left)) / width - 1) * SLOPE * this.#aspect;
    const above = (1 - (2 * (clientY - top)) / height) * SLOPE;
    return unit(add(this.forward, add(scale(right, across), scale(up, above))));
  }

  orbit(pixelsRight, pixelsDown) {
    this.yaw -= 0.006 * pixelsRight;
    this.pitch = clamp(this.pitch + 0.006 * pixelsDown, -0.6, 1.55);
  }

  /** Slide over the ground, which moves with the pointer. */
  pan(pixelsRight, pixelsDown) {
    const metres = (2 * SLOPE * this.distance) / this.canvas.clientHeight;
    const ahead = (pixelsDown * metres) / Math.max(Math.sin(this.pitch), 0.3);
    const left = scale(direction(this.yaw + Math.PI / 2, 0), pixelsRight * metres);
    this.target = add(this.target, add(left, scale(direction(this.yaw, 0), ahead)));
  }

  zoom(factor) {
    this.distance = clamp(this.distance * factor, 0.2, 1e7);
  }

  /** Look down on a box, with north at the top. */
  survey({ low, high }) {
    const [width, depth] = subtract(high, low);
    this.target = [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, low[2]];
    this.distance = (0.62 * Math.max(width / this.#aspect, depth, 4)) / SLOPE;
    this.yaw = Math.PI / 2;
    this.pitch = 1.15;
    this.tilt = 0;
  }
}
