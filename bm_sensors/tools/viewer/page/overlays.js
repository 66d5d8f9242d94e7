// What is drawn over the surfaces: points, lines and trails.

import { Program, bindAttributes } from "./gl.js";
import { LINE_FRAGMENT, LINE_VERTEX, POINT_FRAGMENT, POINT_VERTEX } from "./shaders.js";

const END_WIDTH = 7; // a line is two ends, each with x, y, z and RGBA

/** Named sets of points or lines, each with a buffer of its own. */
export class Overlays {
  #items = new Map();

  constructor(gl) {
    this.gl = gl;
    this.pointProgram = new Program(gl, POINT_VERTEX, POINT_FRAGMENT);
    this.lineProgram = new Program(gl, LINE_VERTEX, LINE_FRAGMENT);
  }

  /** `style` has the points' `pose`, their `color` and their `size` in pixels. */
  setPoints(key, points, style) {
    Object.assign(this.#filled(key, points, [3], false), { count: points.length / 3, ...style });
  }

  /** `style` has the lines' `width` in pixels, and `showsThrough` to hint at hidden parts. */
  setLines(key, ends, style) {
    const item = this.#filled(key, ends, [3, 4, 3, 4], true);
    Object.assign(item, { count: ends.length / (2 * END_WIDTH), ...style });
  }

  remove(key) {
    const item = this.#items.get(key);
    if (!item) return;
    this.gl.deleteBuffer(item.buffer);
    this.gl.deleteVertexArray(item.vertexArray);
    this.#items.delete(key);
  }

  draw(view, pixelRatio) {
    const { gl, pointProgram, lineProgram } = this;
    const items = [...this.#items.values()].filter((item) => item.count);
    pointProgram.use(view);
    for (const { pose, color, size, count, vertexArray } of items.filter((item) => item.pose)) {
      pointProgram.set({ pose, color, size: size * pixelRatio });
      gl.bindVertexArray(vertexArray);
      gl.drawArrays(gl.POINTS, 0, count);
    }
    lineProgram.use(view);
    gl.depthMask(false);
    for (const { width, showsThrough, count, vertexArray } of items.filter((item) => !item.pose)) {
      gl.bindVertexArray(vertexArray);
      const passes = showsThrough ? [[gl.GREATER, 0.25], [gl.LEQUAL, 1]] : [[gl.LEQUAL, 1]];
      for (const [test, opacity] of passes) {
        gl.depthFunc(test);
        lineProgram.set({ width: width * pixelRatio, opacity });
        gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 4, count);
      }
    }
    gl.depthMask(true);
  }

  #filled(key, data, sizes, perInstance) {
    const { gl } = this;
    if (!this.#items.has(key)) {
      const item = { buffer: gl.createBuffer(), vertexArray: gl.createVertexArray() };
      gl.bindVertexArray(item.vertexArray);
      bindAttributes(gl, item.buffer, 0, sizes, perInstance);
      this.#items.set(key, item);
    }
    const item = this.#items.get(key);
    gl.bindBuffer(gl.ARRAY_BUFFER, item.buffer);
    gl.bufferData(gl.ARRAY_BUFFER, data instanceof Float32Array ? data : new Float32Array(data), gl.DYNAMIC_DRAW);
    return item;
  }
}

/** The ends of the lines that join some points in turn. */
export function strip(points, color) {
  return points.slice(1).flatMap((point, index) => [...points[index], ...color, ...point, ...color]);
}

/** The ends of lines in the world, as they count from its origin. */
export function localEnds(ends, origin) {
  return ends.map((value, index) => value - (origin[index % END_WIDTH] ?? 0));
}
