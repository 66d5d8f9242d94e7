"""The page's side of the viewer, without a browser."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+/\?token=\S+")


def unpack(packet):
    length = int.from_bytes(packet[:4], "little")

    def with_arrays(value):
        if "$array" not in value:
            return value
        kind, offset, count = value["$array"]
        return np.frombuffer(packet, kind, count, 4 + length + offset)

    return json.loads(packet[4 : 4 + length], object_hook=with_arrays)


def ask(address, path, body=None, query=None, **headers):
    """The status and the body of the answer. By default the query is that of the address."""
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=90)
    try:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        target = f"{path}?{parts.query if query is None else query}"
        connection.request("GET" if body is None else "POST", target, data, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def layer(frame, topic):
    return next(each for each in frame["layers"] if each["topic"] == topic)


def world_points(content):
    pose = content["pose"].reshape(3, 4)
    return content["points"].reshape(-1, 3) @ pose[:, :3].T + pose[:, 3]


def position(frame, name):
    """Of an entity's root, in a frame that has its stage."""
    [entity] = [each for each in frame["stage"]["entities"] if each["name"] == name]
    if entity["body"] < 0:
        return np.array(entity["offset"][3::4])
    return frame["bodies"].reshape(-1, 15)[entity["body"], :3]


def sensor_row(frame, name):
    """A sensor's rate, losses, trouble and faults, in a frame that has its stage."""
    names = [sensor["name"] for sensor in frame["stage"]["sensors"]]
    return frame["sensors"][names.index(name)]


def trails(frame):
    return {trail["kind"]: trail for trail in frame["trails"]}


def drawn_bounds(source, frame, name):
    """The lowest and the highest corner of all that the page would draw of an entity."""
    stage = frame["stage"]
    number = [entity["name"] for entity in stage["entities"]].index(name)
    points = []
    placements = stage["placements"].reshape(-1, 3, 4)
    for (entity, body, look, _), X_BM in zip(
        stage["props"].reshape(-1, 4), placements, strict=True
    ):
        if entity != number:
            continue
        mesh = unpack(source.asset(look, None))
        placed = (mesh["positions"].reshape(-1, 3) + mesh["centre"]) @ X_BM[:, :3].T + X_BM[:, 3]
        if body >= 0:
            state = frame["bodies"].reshape(-1, 15)[body]
            placed = placed @ state[3:12].reshape(3, 3).T + state[:3]
        points.append(placed)
    return np.vstack(points).min(0), np.vstack(points).max(0)
