// The stage and the poses of its bodies. Positions count from `origin`, which is near the robot
// in a world with map coordinates, as the graphics card has only single precision.

import { IDENTITY, add, compose, headingOf, length, positionOf, subtract } from "./math.js";

const STATE_WIDTH = 15; // position, rotation and velocity

export class World {
  stage = null;
  origin = [0, 0, 0];
  #states = new Float64Array();

  /** Take a frame's stage, if it has one, and its states. Return whether anything has changed. */
  update(frame) {
    const isFirst = !this.stage;
    const hasChanged = Boolean(frame.stage) || frame.bodies.some((value, index) => value !== this.#states[index]);
    this.stage = frame.stage ?? this.stage;
    this.#states = frame.bodies;
    if (isFirst && this.stage.entities.length) {
      const first = Math.max(this.stage.entities.findIndex((entity) => entity.body >= 0), 0);
      const place = positionOf(this.entityPose(first));
      if (length(place) > 2000) this.origin = place.map(Math.round);
    }
    return hasChanged;
  }

  get bodyCount() {
    return this.#states.length / STATE_WIDTH;
  }

  /** A body's pose. That of body -1, the world, leaves a pose from `onBody` as it is. */
  bodyPose(body) {
    if (body < 0 || body >= this.bodyCount) return IDENTITY;
    const state = this.#states.subarray(STATE_WIDTH * body);
    const row = (axis) => [...state.subarray(3 + 3 * axis, 6 + 3 * axis), state[axis] - this.origin[axis]];
    return [0, 1, 2].flatMap(row);
  }

  /** A pose on a body, which counts from the origin if that body is the world. */
  onBody(body, pose) {
    if (body >= 0) return pose;
    return Array.from(pose, (value, index) => (index % 4 === 3 ? value - this.origin[index >> 2] : value));
  }

  entityPose(index) {
    const { body, offset } = this.stage.entities[index];
    return compose(this.bodyPose(body), this.onBody(body, offset));
  }

  /** An entity's true place, heading and speed, in words. */
  describe(index) {
    const { body, driving } = this.stage.entities[index];
    const pose = this.entityPose(index);
    const speed = body < 0 ? 0 : length(this.#states.subarray(STATE_WIDTH * body + 12));
    const [x, y, z] = this.toWorld(positionOf(pose)).map((value) => (value + 1e-6).toFixed(2));
    const heading = Math.round((headingOf(pose) * 180) / Math.PI);
    return `x ${x}   y ${y}   ${driving?.flies ? `z ${z}   ` : ""}${heading}°   ${speed.toFixed(2)} m/s`;
  }

  toLocal(point) {
    return subtract(point, this.origin);
  }

  toWorld(point) {
    return add(point, this.origin);
  }
}
