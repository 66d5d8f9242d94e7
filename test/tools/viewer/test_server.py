"""Who the viewer's server answers, and what it does with bad requests."""

import re

import pytest
from viewers import ask

from bm_sensors.core.errors import InputError
from bm_sensors.tools.viewer.requests import RefusedError
from bm_sensors.tools.viewer.server import Source, ViewerServer

PAUSE = {"do": "pause"}
EVERYTHING = [
    ("/", None),
    ("/main.js", None),
    ("/asset/1", None),
    ("/frame", {}),
    ("/action", PAUSE),
]


class Secrets(Source):
    def __init__(self):
        self.calls = []

    def frame(self, request):
        self.calls.append(request)
        return b"secret"

    def asset(self, number, frame):
        self.calls.append(number)
        return b"secret" if number == 1 else None

    def act(self, action):
        self.calls.append(action)
        if action.do == "step":
            raise RefusedError("<b>not now</b>")


@pytest.fixture(scope="module")
def server():
    with ViewerServer(0) as server, server.serving(Secrets()):
        yield server


@pytest.mark.requirement("SENSOR-002")
@pytest.mark.parametrize(("path", "body"), EVERYTHING)
def test_every_request_needs_the_token_and_the_pages_own_origin(server, path, body):
    server.source.calls.clear()
    port = server.server_address[1]
    for wrong in (
        {"query": ""},
        {"query": "token="},
        {"query": "token=%C3%A9%ff"},
        {"query": f"token={server.token[:-1]}"},
        {"Origin": "http://example.invalid"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Host": f"example.invalid:{port}", "Origin": f"http://example.invalid:{port}"},
    ):
        status, answer = ask(server.address, path, body, **wrong)
        assert status == 403, wrong
        assert b"whole address" in answer
        assert server.token.encode() not in answer
    assert not server.source.calls
    assert ask(server.address, path, body)[0] == 200
    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert ask(server.address, path, body, **tunnel)[0] == 200


def test_it_listens_on_loopback_with_a_new_token_and_names_a_port_that_is_taken(server):
    host, port = server.socket.getsockname()
    assert host == "127.0.0.1"
    with ViewerServer(0) as other:
        assert other.token != server.token
    with pytest.raises(InputError, match=f"--port: cannot listen on port {port}: .*in use"):
        ViewerServer(port)


@pytest.mark.parametrize("path", ["/../server.py", "/__init__.py", "/index.html.j2", "/asset/2"])
def test_it_serves_only_the_page_and_the_stage(server, path):
    assert ask(server.address, path)[0] == 404


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b"{", 400, "Invalid JSON"),
        ({"do": "explode"}, 400, "does not match any"),
        (b'{"do": "drive", "entity": "a", "linear": NaN}', 400, "drive.linear"),
        ({"do": "step"}, 409, "<b>not now</b>"),
    ],
)
def test_a_bad_action_gets_its_reason(server, body, status, reason):
    answer = ask(server.address, "/action", body)
    assert answer[0] == status
    assert reason in answer[1].decode()


def test_the_page_names_no_other_host_and_builds_no_markup_from_strings(server):
    page = ask(server.address, "/")[1].decode()
    files = {*re.findall(r"(\w+\.(?:js|css))\?token", page)}
    assert {"main.js", "viewer.css", "renderer.js"} <= files
    for text in [page, *(ask(server.address, f"/{name}")[1].decode() for name in files)]:
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", text)
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", text)
