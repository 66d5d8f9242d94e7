// Draws the scene, and finds what a ray meets in it.

import { Program, finished, isSoftware, newTexture } from "./gl.js";
import { IDENTITY, add, direction, dot, orthographic, perspective, scale, viewAxes } from "./math.js";
import { Overlays } from "./overlays.js";
import { PICK_FRAGMENT, SHADOW_FRAGMENT, SURFACE_FRAGMENT, SURFACE_VERTEX, UNITS } from "./shaders.js";
import { Surfaces } from "./surfaces.js";

const SHADOW_SIDE = 2048;
const SKY = [0.8, 0.86, 0.93];
const OVERCAST = [0.78, 0.8, 0.83];
export const NO_CEILING = 1e30;

export class Renderer {
  shadows = false;
  ceiling = NO_CEILING; // the height above which the scene is cut away
  ground = 0; // the height of the floor beneath the followed entity
  focus = -1; // the handle of the followed entity, which nothing may hide
  peephole = 0; // the radius that is kept clear about it, m
  dragged = -1; // the handle of the entity that `drag` moves
  drag = IDENTITY;
  visibility = Infinity;

  constructor(canvas, world, onLoad) {
    this.isSoftware = isSoftware();
    const gl = canvas.getContext("webgl2", { alpha: false, antialias: !this.isSoftware });
    this.gl = gl;
    this.world = world;
    this.surfaces = new Surfaces(gl, world, onLoad, !this.isSoftware);
    this.overlays = new Overlays(gl);
    this.surfaceProgram = new Program(gl, SURFACE_VERTEX, SURFACE_FRAGMENT);
    this.shadowProgram = new Program(gl, SURFACE_VERTEX, SHADOW_FRAGMENT);
    this.pickProgram = new Program(gl, SURFACE_VERTEX, PICK_FRAGMENT);
    this.shadowTarget = newShadowTarget(gl);
    this.pickTarget = newPickTarget(gl);
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
  }

  /** The promise tells when it has been drawn. */
  draw(camera) {
    const { gl, surfaces, surfaceProgram } = this;
    const { canvas } = gl;
    const pixelRatio = Math.min(devicePixelRatio, 2);
    const viewport = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * pixelRatio));
    if (canvas.width !== viewport[0] || canvas.height !== viewport[1]) [canvas.width, canvas.height] = viewport;

    const { azimuth_deg, elevation_deg } = this.world.stage.sun;
    const sun = direction((azimuth_deg * Math.PI) / 180, (Math.max(elevation_deg, 52) * Math.PI) / 180);
    const haze = this.visibility < 2000 ? OVERCAST : SKY;
    const view = {
      ...this.#common(),
      ...(this.shadows ? this.#drawShadows(camera, sun) : { shadowTexel: 0 }),
      viewProjection: camera.viewProjection(),
      eye: camera.eye,
      target: camera.target,
      horizon: camera.far / 2,
      extinction: 3.912 / this.visibility,
      peephole: this.peephole,
      ground: this.ground,
      viewport,
      sun,
      haze,
    };
    this.#begin(null, ...viewport);
    gl.clearColor(...haze, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    surfaceProgram.use(view);
    surfaces.draw(surfaceProgram);
    gl.enable(gl.BLEND);
    this.overlays.draw(view, pixelRatio);
    surfaceProgram.use({});
    gl.depthMask(false);
    surfaces.draw(surfaceProgram, true);
    gl.depthMask(true);
    gl.disable(gl.BLEND);
    return finished(gl);
  }

  /** The first `place` that a ray meets within `far`, and its entity's `handle`; or null. */
  async pick(start, forward, far, { ceiling = this.ceiling, ignored = -1 } = {}) {
    const { gl, pickProgram } = this;
    this.#begin(this.pickTarget, 1, 1);
    gl.clearBufferuiv(gl.COLOR, 0, [0, 0, 0, 0]);
    const viewProjection = perspective(start, forward, 2e-3, 2e-3, far * 2e-5, far);
    pickProgram.use({ ...this.#common(), viewProjection, ceiling, ignored });
    this.surfaces.draw(pickProgram);
    this.surfaces.draw(pickProgram, true);
    const found = new Uint32Array(4);
    const buffer = gl.createBuffer();
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
    gl.bufferData(gl.PIXEL_PACK_BUFFER, found.byteLength, gl.STREAM_READ);
    gl.readPixels(0, 0, 1, 1, gl.RGBA_INTEGER, gl.UNSIGNED_INT, 0);
    await finished(gl);
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
    gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, found);
    gl.deleteBuffer(buffer);
    return found[3] ? { place: [...new Float32Array(found.buffer, 0, 3)], handle: found[3] - 1 } : null;
  }

  #common() {
    const { ceiling, focus, dragged, drag } = this;
    return { ...UNITS, ceiling, focus, dragged, drag };
  }

  #drawShadows(camera, sun) {
    const radius = 2 ** (Math.ceil(2 * Math.log2(2.2 * camera.distance)) / 2);
    const shadowTexel = (2 * radius) / SHADOW_SIDE;
    // The map moves by whole texels, or else the shadows' edges would crawl.
    const forward = scale(sun, -1);
    let centre = camera.target;
    for (const axis of viewAxes(forward)) centre = add(centre, scale(axis, -(dot(centre, axis) % shadowTexel)));
    const sunProjection = orthographic(centre, forward, radius, 3 * radius);
    this.#begin(this.shadowTarget, SHADOW_SIDE, SHADOW_SIDE);
    this.shadowProgram.use({ ...this.#common(), viewProjection: sunProjection });
    this.surfaces.draw(this.shadowProgram);
    return { sunProjection, shadowTexel };
  }

  #begin(target, width, height) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, target);
    gl.viewport(0, 0, width, height);
    gl.clear(gl.DEPTH_BUFFER_BIT);
  }
}

function newShadowTarget(gl) {
  const depths = newTexture(gl, UNITS.shadowMap, gl.LINEAR, gl.LINEAR);
  gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT24, SHADOW_SIDE, SHADOW_SIDE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
  const target = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, target);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, depths, 0);
  gl.drawBuffers([gl.NONE]);
  return target;
}

function newPickTarget(gl) {
  const target = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, target);
  const layers = [[gl.COLOR_ATTACHMENT0, gl.RGBA32UI], [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24]];
  for (const [attachment, format] of layers) {
    const buffer = gl.createRenderbuffer();
    gl.bindRenderbuffer(gl.RENDERBUFFER, buffer);
    gl.renderbufferStorage(gl.RENDERBUFFER, format, 1, 1);
    gl.framebufferRenderbuffer(gl.FRAMEBUFFER, attachment, gl.RENDERBUFFER, buffer);
  }
  return target;
}
