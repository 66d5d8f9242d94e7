// The meshes of the stage: fetches them, and draws all props that share one in a single call.

import { bindAttributes, newBuffer, newTexture } from "./gl.js";
import { fetchMesh, fetchTexture } from "./link.js";
import { IDENTITY, compose, positionOf, transform } from "./math.js";
import { BODIES_IN_A_ROW, UNITS } from "./shaders.js";

const ATTRIBUTES = [["positions", 3], ["normals", 3], ["uv", 2], ["colors", 3]]; // by location
const OWN_COLOR = [-1, 0, 0];

export class Surfaces {
  loading = 0; // how many meshes and textures have yet to come
  #meshes = new Map(); // by number; one that has come has `parts`
  #textures = new Map(); // by number; null until it has come
  #batches = [];

  /** `onLoad` is called whenever there is more to draw. `sharpens` filters slanting textures finely. */
  constructor(gl, world, onLoad, sharpens) {
    this.sharper = sharpens && gl.getExtension("EXT_texture_filter_anisotropic");
    this.gl = gl;
    this.world = world;
    this.onLoad = onLoad;
    this.poses = newTexture(gl, UNITS.bodies, gl.NEAREST, gl.NEAREST);
    this.white = this.#newImage(new ImageData(1, 1));
    gl.vertexAttrib3f(3, 1, 1, 1); // the colour of a vertex that has none
  }

  /** Take the world's new stage. Only meshes that the last one lacked are fetched. */
  setStage() {
    const { gl } = this;
    const { props, placements, colors, entities } = this.world.stage;
    for (const batch of this.#batches) {
      gl.deleteBuffer(batch.instances);
      for (const array of batch.vertexArrays.values()) gl.deleteVertexArray(array);
    }
    const batches = new Map();
    let figures = 0;
    for (let index = 0; index < props.length / 4; index++) {
      const [entity, body, look, isAnimated] = props.subarray(4 * index);
      const color = colors.subarray(4 * index, 4 * index + 4);
      const figure = isAnimated ? figures++ : -1;
      const key = [look, color[3] < 1, figure].join();
      if (!batches.has(key)) {
        batches.set(key, { look, figure, isClear: color[3] < 1, props: [], vertexArrays: new Map() });
      }
      const placement = this.world.onBody(body, placements.subarray(12 * index, 12 * index + 12));
      batches.get(key).props.push({ handle: entities[entity].handle, body, placement, color });
    }
    this.#batches = [...batches.values()];

    const unused = new Set(this.#meshes.keys());
    const moves = (batch) => Number(batch.props[0].body >= 0);
    for (const batch of this.#batches.toSorted((a, b) => moves(b) - moves(a))) {
      batch.mesh = this.#meshes.get(batch.look) ?? this.#loadMesh(batch.look);
      unused.delete(batch.look);
    }
    for (const look of unused) {
      for (const buffer of this.#meshes.get(look).allBuffers) gl.deleteBuffer(buffer);
      this.#meshes.delete(look);
    }
  }

  /** Take the bodies' new poses, and the frame that each animated prop shows. */
  update(frames) {
    const { gl, world } = this;
    const rows = Math.ceil((world.bodyCount + 1) / BODIES_IN_A_ROW);
    const poses = new Float32Array(12 * BODIES_IN_A_ROW * rows);
    poses.set(IDENTITY);
    for (let body = 0; body < world.bodyCount; body++) poses.set(world.bodyPose(body), 12 * (body + 1));
    gl.activeTexture(gl.TEXTURE0 + UNITS.bodies);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F, 3 * BODIES_IN_A_ROW, rows, 0, gl.RGBA, gl.FLOAT, poses);
    for (const batch of this.#batches) {
      if (batch.figure < 0) continue;
      batch.wanted = frames[batch.figure];
      this.#loadFrame(batch.look, batch.mesh, batch.wanted);
    }
  }

  /** Draw the opaque surfaces, or else the clear ones, with a program that is in use. */
  draw(program, clear = false) {
    const { gl } = this;
    gl.activeTexture(gl.TEXTURE0 + UNITS.image);
    for (const batch of this.#batches) {
      const { mesh } = batch;
      for (const part of mesh.parts ?? []) {
        if (clear !== (batch.isClear || part.opacity < 1)) continue;
        const texture = this.#textures.get(part.texture);
        const color = (texture ? part.tint : part.color) ?? OWN_COLOR;
        gl.bindTexture(gl.TEXTURE_2D, texture ?? this.white);
        program.set({ partColor: [...color, part.opacity], textured: Boolean(texture) });
        this.#bind(batch);
        const [first, count, copies] = [3 * part.first, 3 * part.triangles, batch.props.length];
        if (mesh.indices) gl.drawElementsInstanced(gl.TRIANGLES, count, gl.UNSIGNED_INT, 4 * first, copies);
        else gl.drawArraysInstanced(gl.TRIANGLES, first, count, copies);
      }
    }
  }

  /** The box about each prop that has come, with the handle of its entity. */
  boxes() {
    return this.#batches.flatMap(({ mesh, props }) =>
      (mesh.parts ? props : []).map(({ handle, body, placement }) => {
        const pose = compose(this.world.bodyPose(body), centred(placement, mesh));
        const half = transform(pose.map((value, index) => (index % 4 === 3 ? 0 : Math.abs(value))), mesh.half);
        const corner = (side) => positionOf(pose).map((middle, axis) => middle + side * half[axis]);
        return { handle, low: corner(-1), high: corner(1) };
      }),
    );
  }

  #bind(batch) {
    const { gl } = this;
    const { mesh } = batch;
    if (mesh.frames.get(batch.wanted)) batch.frame = batch.wanted; // or else the last stays
    if (batch.vertexArrays.has(batch.frame)) {
      gl.bindVertexArray(batch.vertexArrays.get(batch.frame));
      return;
    }
    const row = (prop) => [...centred(prop.placement, mesh), ...prop.color, prop.body + 1, prop.handle];
    batch.instances ??= newBuffer(gl, new Float32Array(batch.props.flatMap(row)));
    batch.vertexArrays.set(batch.frame, gl.createVertexArray());
    gl.bindVertexArray(batch.vertexArrays.get(batch.frame));
    const buffers = { ...mesh.buffers, ...mesh.frames.get(batch.frame) };
    ATTRIBUTES.forEach(([name, size], location) => {
      if (buffers[name]) bindAttributes(gl, buffers[name], location, [size]);
    });
    bindAttributes(gl, batch.instances, ATTRIBUTES.length, [4, 4, 4, 4, 2], true);
    if (mesh.indices) gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, mesh.indices);
  }

  #loadMesh(look) {
    const { gl } = this;
    const mesh = { frames: new Map(), allBuffers: [], framesLoading: 0 };
    this.#meshes.set(look, mesh);
    this.#counted(fetchMesh(look), (data) => {
      if (this.#meshes.get(look) !== mesh) return;
      let first = 0;
      for (const part of data.parts) {
        part.first = first;
        first += part.triangles;
        if (part.texture && !this.#textures.has(part.texture)) this.#loadTexture(part.texture);
      }
      if (data.indices) {
        mesh.indices = newBuffer(gl, data.indices, gl.ELEMENT_ARRAY_BUFFER);
        mesh.allBuffers.push(mesh.indices);
      }
      const { parts, centre, half } = data;
      Object.assign(mesh, { parts, centre, half, buffers: this.#upload(mesh, data) });
    });
    return mesh;
  }

  #loadFrame(look, mesh, frame) {
    if (!mesh.parts || mesh.frames.has(frame) || mesh.framesLoading > 3) return;
    mesh.frames.set(frame, null);
    mesh.framesLoading++;
    fetchMesh(`${look}/${frame}`)
      .then((data) => mesh.frames.set(frame, this.#upload(mesh, data)), () => {})
      .then(() => {
        mesh.framesLoading--;
        this.onLoad();
      });
  }

  #loadTexture(number) {
    this.#textures.set(number, null);
    this.#counted(fetchTexture(number), (image) => this.#textures.set(number, this.#newImage(image)));
  }

  /** An asset that cannot be had is left out: a surface without its texture is plain. */
  async #counted(fetching, take) {
    this.loading++;
    await fetching.then(take, () => {});
    this.loading--;
    this.onLoad();
  }

  #upload(mesh, data) {
    const buffers = {};
    for (const [name] of ATTRIBUTES) {
      if (data[name]) mesh.allBuffers.push((buffers[name] = newBuffer(this.gl, data[name])));
    }
    return buffers;
  }

  #newImage(image) {
    const { gl } = this;
    const texture = newTexture(gl, UNITS.image, gl.LINEAR_MIPMAP_LINEAR, gl.LINEAR);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
    gl.generateMipmap(gl.TEXTURE_2D);
    if (this.sharper) gl.texParameterf(gl.TEXTURE_2D, this.sharper.TEXTURE_MAX_ANISOTROPY_EXT, 8);
    return texture;
  }
}

/** The placement of a mesh whose vertices count from its centre. */
function centred(placement, mesh) {
  const [x, y, z] = mesh.centre;
  return compose(placement, [1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z]);
}
