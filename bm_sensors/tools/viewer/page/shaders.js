// The GLSL of surfaces, points and lines. Surfaces are lit in linear light.

export const UNITS = { image: 0, bodies: 1, shadowMap: 2 };
export const BODIES_IN_A_ROW = 256; // of the texture that holds their poses

export const SURFACE_VERTEX = `
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec3 vertexColor;
layout(location = 4) in mat3x4 placement;
layout(location = 7) in vec4 color;
layout(location = 8) in vec2 owner; // the body's place in the texture, and the entity's handle
uniform highp sampler2D bodies;
uniform mat4 viewProjection;
uniform float dragged;
uniform mat3x4 drag;
out vec3 place, smoothNormal, shade;
out vec2 texel;
flat out vec4 ownColor;
flat out float handle, isScenery;

void main() {
  int body = int(owner.x);
  ivec2 at = ivec2(3 * (body % ${BODIES_IN_A_ROW}), body / ${BODIES_IN_A_ROW});
  mat3x4 pose = mat3x4(
    texelFetch(bodies, at, 0),
    texelFetch(bodies, at + ivec2(1, 0), 0),
    texelFetch(bodies, at + ivec2(2, 0), 0));
  place = vec4(vec4(position, 1) * placement, 1) * pose;
  vec3 x = placement[0].xyz, y = placement[1].xyz, z = placement[2].xyz;
  smoothNormal = vec4(normal * mat3(cross(y, z), cross(z, x), cross(x, y)), 0) * pose;
  if (owner.y == dragged) {
    place = vec4(place, 1) * drag;
    smoothNormal = vec4(smoothNormal, 0) * drag;
  }
  shade = vertexColor;
  texel = vec2(uv.x, 1. - uv.y);
  ownColor = color;
  handle = owner.y;
  isScenery = float(body == 0);
  gl_Position = viewProjection * vec4(place, 1);
}`;

const SURFACE_INPUTS = `
in vec3 place, smoothNormal, shade;
in vec2 texel;
flat in vec4 ownColor;
flat in float handle, isScenery;
uniform float ceiling, focus;
bool isCutAway() { return place.z > ceiling && isScenery > 0. && handle != focus; }
`;

export const SURFACE_FRAGMENT = `${SURFACE_INPUTS}
uniform sampler2D image;
uniform highp sampler2DShadow shadowMap;
uniform mat4 sunProjection;
uniform vec4 partColor; // with a negative red where the shape's own colour applies
uniform bool textured;
uniform vec3 eye, target, sun, haze;
uniform float shadowTexel, extinction, horizon, peephole, dragged, ground;
out vec4 result;

float sunlight(vec3 normal) {
  if (shadowTexel == 0.) return 1.;
  vec3 at = (sunProjection * vec4(place + 2. * shadowTexel * normal, 1)).xyz;
  float lit = 0.;
  for (int corner = 0; corner < 4; corner++) {
    vec2 aside = (vec2(corner % 2, corner / 2) - .5) / 2048.;
    lit += .25 * textureLod(shadowMap, at * .5 + .5 + vec3(aside, -1e-4), 0.);
  }
  return mix(lit, 1., smoothstep(.85, 1., max(abs(at.x), abs(at.y))));
}

// Scenery that stands between the eye and the followed robot thins out.
bool hidesTheRobot() {
  vec3 sight = target - eye;
  float along = dot(place - eye, sight) / dot(sight, sight);
  if (peephole == 0. || isScenery == 0. || handle == focus) return false;
  if (place.z < target.z + .3 * peephole) return false;
  if (along > 1. - .4 * peephole / length(sight)) return false;
  float aside = distance(place, eye + along * sight) / (along * peephole);
  float dither = fract(52.9829189 * fract(dot(gl_FragCoord.xy, vec2(.06711056, .00583715))));
  return smoothstep(.8, 1., aside) <= dither;
}

void main() {
  vec3 toEye = normalize(eye - place);
  vec3 face = normalize(cross(dFdx(place - eye), dFdy(place - eye)));
  vec2 pixel = max(fwidth(place.xy), 1e-5);
  vec3 albedo = shade * (partColor.r < 0. ? ownColor.rgb : partColor.rgb);
  if (textured) albedo *= texture(image, texel).rgb;
  if (isCutAway() || hidesTheRobot()) discard;

  // A plain floor gets squares of a metre, or else a followed robot would not seem to move.
  if (!textured && isScenery > 0. && abs(place.z - ground) < .04 && face.z > .99) {
    vec2 side = clamp((abs(mod(place.xy - .5, 2.) - 1.) - .5) / pixel, -.5, .5);
    albedo *= .88 + .24 * side.x * side.y * (1. - smoothstep(.1, .5, max(pixel.x, pixel.y)));
  }

  vec3 normal = smoothNormal == vec3(0) ? face : normalize(smoothNormal);
  if (dot(normal, face) < 0.) normal = -normal;
  vec3 light = mix(vec3(.26, .25, .24), vec3(.42, .45, .50), .5 + .5 * normal.z);
  light += .16 * max(dot(normal, toEye), 0.);
  light += vec3(.54, .51, .45) * max(dot(normal, sun), 0.) * sunlight(face);
  light *= 1. + .15 * smoothstep(.05, .6, place.z - ground); // which sets tops off from the floor
  vec3 color = pow((albedo + .008) * light, vec3(1. / 2.2));
  // The inside of a wall shows where the wall is cut, and is painted as its cut face.
  bool isInside = !gl_FrontFacing && isScenery > 0. && eye.z > ceiling;
  if (isInside && dot(toEye, face) * (ceiling - place.z) < .35 * toEye.z) color = vec3(.3, .33, .39);
  if (handle == dragged) color = mix(color, vec3(.3, .6, 1), .4);

  // Fog counts from the robot, so that it shows how far the robot can see.
  float away = distance(place, target);
  float fog = max(.9 * (1. - exp(-extinction * away)), smoothstep(.3, 1., away / horizon));
  result = vec4(mix(color, haze, fog), ownColor.a * partColor.a);
}`;

export const SHADOW_FRAGMENT = `${SURFACE_INPUTS}
void main() { if (isCutAway()) discard; }`;

export const PICK_FRAGMENT = `${SURFACE_INPUTS}
uniform float ignored;
out uvec4 result;
void main() {
  if (isCutAway() || handle == ignored) discard;
  result = uvec4(floatBitsToUint(place), uint(handle) + 1u);
}`;

// Points and lines lie on surfaces, so they are drawn a little nearer to the eye than they are.
const LIFTED = `
uniform mat4 viewProjection;
uniform vec3 eye;
vec4 lifted(vec3 place) {
  float share = min(.008 + .06 / distance(place, eye), .2);
  return viewProjection * vec4(mix(place, eye, share), 1);
}
`;

export const POINT_VERTEX = `${LIFTED}
layout(location = 0) in vec3 position;
uniform mat3x4 pose;
uniform vec4 color; // with an alpha of 0 to colour by height
uniform float size, ceiling;
flat out vec3 pointColor;

void main() {
  vec3 place = vec4(position, 1) * pose;
  float hue = .62 - .52 * smoothstep(-1.2, 2.2, place.z - pose[2].w);
  vec3 rainbow = clamp(abs(mod(6. * hue + vec3(0, 4, 2), 6.) - 3.) - 1., 0., 1.);
  pointColor = color.a == 0. ? rainbow * vec3(1, .78, .95) : color.rgb;
  gl_Position = place.z > ceiling ? vec4(2, 2, 2, 1) : lifted(place);
  gl_PointSize = size;
}`;

export const POINT_FRAGMENT = `
flat in vec3 pointColor;
out vec4 result;
void main() { result = vec4(pointColor, 1); }`;

// Each line is a strip of two triangles, as WebGL's own lines are one pixel wide.
export const LINE_VERTEX = `${LIFTED}
layout(location = 0) in vec3 start;
layout(location = 1) in vec4 startColor;
layout(location = 2) in vec3 end;
layout(location = 3) in vec4 endColor;
uniform vec2 viewport;
uniform float width, opacity;
flat out vec4 lineColor;

vec4 inFront(vec4 point, vec4 other) {
  float own = point.z + point.w;
  return own < 0. ? mix(point, other, own / (own - other.z - other.w)) : point;
}

void main() {
  vec4 first = lifted(start), last = lifted(end);
  vec4 a = inFront(first, last), b = inFront(last, first);
  vec2 along = normalize((b.xy / b.w - a.xy / a.w) * viewport + 1e-9);
  vec4 corner = gl_VertexID < 2 ? a : b;
  corner.xy += vec2(-along.y, along.x) * (gl_VertexID % 2 == 0 ? width : -width) / viewport * corner.w;
  lineColor = vec4(startColor.rgb, min(startColor.a, endColor.a) * opacity);
  bool isBehind = max(first.z + first.w, last.z + last.w) < 0.;
  gl_Position = isBehind || lineColor.a == 0. ? vec4(2, 2, 2, 1) : corner;
}`;

export const LINE_FRAGMENT = `
flat in vec4 lineColor;
out vec4 result;
void main() { result = lineColor; }`;
