// Requests to the server. Each carries the token of the page's own address.

const TYPES = {
  uint8: Uint8Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** The server's answer to a request that it will not meet. */
export class Refusal extends Error {}

async function request(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path + location.search, options);
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

/** Read a packet, as `packet.py` writes it. */
async function unpack(response) {
  const buffer = await response.arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const text = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(text, (key, value) => {
    if (!value?.$array) return value;
    const [type, offset, count] = value.$array;
    return new TYPES[type](buffer, 4 + length + offset, count);
  });
}

export async function fetchFrame(wanted) {
  return unpack(await request("frame", wanted));
}

// Assets take turns, which leaves some of the browser's six connections to frames and actions.
const lanes = [Promise.resolve(), Promise.resolve(), Promise.resolve()];
let turn = 0;

function inTurn(job) {
  const lane = turn++ % lanes.length;
  const result = lanes[lane].then(job);
  lanes[lane] = result.catch(() => {});
  return result;
}

export function fetchMesh(path) {
  return inTurn(async () => unpack(await request(`asset/${path}`)));
}

export function fetchTexture(number) {
  return inTurn(async () => createImageBitmap(await (await request(`asset/${number}`)).blob()));
}

let lastAction = Promise.resolve();

/** Ask the run to do something. Actions arrive in the order in which they are sent. */
export function act(action) {
  const result = lastAction.then(() => request("action", action));
  lastAction = result.catch(() => {});
  return result;
}

/** Send an action from a page that is closing. */
export function actOnLeaving(action) {
  navigator.sendBeacon("action" + location.search, JSON.stringify(action));
}
