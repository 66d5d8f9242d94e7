// The little of WebGL 2 that every drawing needs.

/** A pair of shaders, whose uniforms are set by name. */
export class Program {
  #uniforms = new Map();

  constructor(gl, vertexSource, fragmentSource) {
    this.gl = gl;
    this.program = gl.createProgram();
    const sources = [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]];
    const shaders = sources.map(([kind, source]) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, `#version 300 es\nprecision highp float;precision highp int;\n${source}`);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
      return shader;
    });
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) {
      const logs = shaders.map((shader) => gl.getShaderInfoLog(shader));
      throw new Error([gl.getProgramInfoLog(this.program), ...logs].join("\n"));
    }
    const setters = {
      [gl.FLOAT]: (place, value) => gl.uniform1f(place, value),
      [gl.FLOAT_VEC2]: (place, value) => gl.uniform2fv(place, value),
      [gl.FLOAT_VEC3]: (place, value) => gl.uniform3fv(place, value),
      [gl.FLOAT_VEC4]: (place, value) => gl.uniform4fv(place, value),
      [gl.FLOAT_MAT4]: (place, value) => gl.uniformMatrix4fv(place, false, value),
      [gl.FLOAT_MAT3x4]: (place, value) => gl.uniformMatrix3x4fv(place, false, value),
    };
    const setInteger = (place, value) => gl.uniform1i(place, value); // a sampler or a flag
    for (let index = 0; index < gl.getProgramParameter(this.program, gl.ACTIVE_UNIFORMS); index++) {
      const { name, type } = gl.getActiveUniform(this.program, index);
      const place = gl.getUniformLocation(this.program, name);
      this.#uniforms.set(name, (setters[type] ?? setInteger).bind(null, place));
    }
  }

  /** Draw with this program. Values that it has no uniform for are ignored. */
  use(values) {
    this.gl.useProgram(this.program);
    this.set(values);
  }

  set(values) {
    for (const name in values) this.#uniforms.get(name)?.(values[name]);
  }
}

export function newBuffer(gl, data, target = gl.ARRAY_BUFFER) {
  const buffer = gl.createBuffer();
  gl.bindVertexArray(null);
  gl.bindBuffer(target, buffer);
  gl.bufferData(target, data, gl.STATIC_DRAW);
  return buffer;
}

/** Feed consecutive attributes of these `sizes` from one buffer of floats, from `first` on. */
export function bindAttributes(gl, buffer, first, sizes, perInstance = false) {
  const stride = 4 * sizes.reduce((sum, size) => sum + size);
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  let offset = 0;
  sizes.forEach((size, index) => {
    gl.enableVertexAttribArray(first + index);
    gl.vertexAttribPointer(first + index, size, gl.FLOAT, false, stride, offset);
    gl.vertexAttribDivisor(first + index, Number(perInstance));
    offset += 4 * size;
  });
}

/** Make a texture, and leave it bound to a texture unit. */
export function newTexture(gl, unit, minify, magnify) {
  const texture = gl.createTexture();
  gl.activeTexture(gl.TEXTURE0 + unit);
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, minify);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, magnify);
  return texture;
}

/** Wait until all that has been asked is drawn, without keeping the page from taking keys. */
export async function finished(gl) {
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  gl.flush();
  while (gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED) {
    await new Promise((wake) => setTimeout(wake, 4));
  }
  gl.deleteSync(fence);
}

/** Whether the processor draws, for want of a graphics card. */
export function isSoftware() {
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) throw new Error("This browser has no WebGL 2, so it cannot draw the scene.");
  const details = gl.getExtension("WEBGL_debug_renderer_info");
  const name = gl.getParameter(details ? details.UNMASKED_RENDERER_WEBGL : gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software|basic render/i.test(name);
}
