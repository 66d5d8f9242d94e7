// Vectors are arrays of three numbers. A pose is [R | p] as 12 numbers, row by row.
// A matrix for WebGL is 16 numbers, column by column.

export const add = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtract = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const length = (a) => Math.hypot(a[0], a[1], a[2]);
export const unit = (a) => scale(a, 1 / length(a));
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const wrapAngle = (angle) => Math.atan2(Math.sin(angle), Math.cos(angle));

export function cross(a, b) {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function direction(azimuth, elevation) {
  const level = Math.cos(elevation);
  return [level * Math.cos(azimuth), level * Math.sin(azimuth), Math.sin(elevation)];
}

export const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
export const positionOf = (pose) => [pose[3], pose[7], pose[11]];
export const headingOf = (pose) => Math.atan2(pose[4], pose[0]);

export function transform(pose, [x, y, z]) {
  return [0, 4, 8].map((at) => pose[at] * x + pose[at + 1] * y + pose[at + 2] * z + pose[at + 3]);
}

export function compose(a, b) {
  return IDENTITY.map((_, index) => {
    const column = index % 4;
    const at = index - column;
    const sum = a[at] * b[column] + a[at + 1] * b[4 + column] + a[at + 2] * b[8 + column];
    return column === 3 ? sum + a[index] : sum;
  });
}

/** The right and the top of a view along `forward`, which is upright unless that is vertical. */
export function viewAxes(forward) {
  const right = Math.abs(forward[2]) > 0.99999 ? [1, 0, 0] : unit(cross(forward, [0, 0, 1]));
  return [right, cross(right, forward)];
}

/** The matrix whose rows are these [axis, offset] pairs, applied to a point less `eye`. */
function projection(eye, rows) {
  const full = rows.map(([axis, offset]) => [...axis, offset - dot(axis, eye)]);
  return [0, 1, 2, 3].flatMap((column) => full.map((row) => row[column]));
}

/** `slopeX` and `slopeY` are the tangents of half the field of view. */
export function perspective(eye, forward, slopeX, slopeY, near, far) {
  const [right, up] = viewAxes(forward);
  return projection(eye, [
    [scale(right, 1 / slopeX), 0],
    [scale(up, 1 / slopeY), 0],
    [scale(forward, (far + near) / (far - near)), (-2 * far * near) / (far - near)],
    [forward, 0],
  ]);
}

/** A view of the box about `centre` that reaches `radius` to each side and `depth` both ways. */
export function orthographic(centre, forward, radius, depth) {
  const [right, up] = viewAxes(forward);
  return projection(centre, [
    [scale(right, 1 / radius), 0],
    [scale(up, 1 / radius), 0],
    [scale(forward, 1 / depth), 0],
    [[0, 0, 0], 1],
  ]);
}
