"""`fetch` against a Fuel server on loopback."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import RunError

CONFIG = '<model><name>m</name><sdf version="1.9">model.sdf</sdf></model>'
TRIANGLE = "v 2 -9 -9\nv 2 9 -9\nv 2 0 9\nf 1 2 3\n"
RANGE = {"type": "range", "rate": 10, "min_range": 0.1, "max_range": 10}


def archive(inside, **files):
    files |= {"model.config": CONFIG}
    files["model.sdf"] = f'<sdf version="1.9"><model name="m">{inside}</model></sdf>'
    with zipfile.ZipFile(data := io.BytesIO(), "w") as members:
        for name, text in files.items():
            members.writestr(name, text)
    return data.getvalue()


def mesh_link(uri):
    mesh = f"<geometry><mesh><uri>{uri}</uri></mesh></geometry>"
    return f'<link name="l"><visual name="v">{mesh}</visual></link>'


def include(address):
    return f"<include><uri>{address}</uri></include>"


@pytest.fixture
def fuel(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(path := unquote(self.path))
            if path not in server.replies:
                return self.send_error(404)
            body = server.replies[path]
            self.send_response(200)
            kind = "text/plain" if isinstance(body, str) else "application/zip"
            self.send_header("Content-Type", kind)
            self.send_header("X-Ign-Resource-Version", "3")
            self.end_headers()
            return self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.replies, server.asked = f"http://127.0.0.1:{server.server_port}", {}, []
    server.models = f"{server.url}/1.0/Acme/models"
    server.cache = tmp_path / "cache"
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(server.cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    thread.join()
    server.server_close()


def fetch(path):
    return CliRunner().invoke(app, ["fetch", str(path)], catch_exceptions=False).output


def world(folder, *addresses):
    text = f'<sdf version="1.9"><world name="w">{"".join(map(include, addresses))}</world></sdf>'
    (folder / "w.sdf").write_text(text)
    return folder / "w.sdf"


def test_a_world_runs_once_its_models_and_theirs_are_fetched(bench, fuel):
    panel = archive(mesh_link("model://Big Panel/p.obj"), **{"p.obj": TRIANGLE})
    fuel.replies = {
        "/1.0/Acme/models/Room/tip/Room.zip": archive(include(f"{fuel.models}/Big Panel/2")),
        "/1.0/Acme/models/Big Panel/2/Big Panel.zip": f"{fuel.url}/store/panel",
        "/store/panel": panel,
    }
    path, entities = world(bench.folder, f"{fuel.models}/Room"), {"w": {"sdf": "w.sdf"}}
    message = bench.error(entities)
    assert "bm-sensors fetch" in message
    assert "skip_missing" in message
    assert not fuel.asked

    assert fetch(bench.write(entities)).count("Fetched") == 2
    folder = fuel.cache / f"127.0.0.1%3A{fuel.server_port}" / "acme" / "models"
    assert (folder / "room/3/model.sdf").is_file()
    assert (folder / "big panel/2/p.obj").is_file()
    assert bench.one(RANGE, others=entities).range[0] == pytest.approx(2, abs=1e-4)
    assert "no Fuel model that is missing" in fetch(path)
    assert len(fuel.asked) == 3


def test_a_scenario_may_name_a_model_itself(bench, fuel):
    fuel.replies["/1.0/Acme/models/A/tip/A.zip"] = archive("", **{"p.obj": TRIANGLE})
    entities = {"w": {"shape": {"mesh": f"{fuel.models}/A/tip/files/p.obj"}}}
    fetch(bench.write(entities))
    assert bench.one(RANGE, others=entities).range[0] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "404"),
        (archive("")[:-30], "not a whole archive"),
        ("file:///no/such/file", "neither an archive nor a web address"),
    ],
    ids=["absent", "cut", "local link"],
)
def test_a_failure_leaves_nothing_behind_and_spares_the_rest(tmp_path, fuel, reply, cause):
    fuel.replies["/1.0/Acme/models/Good/tip/Good.zip"] = archive("")
    if reply:
        fuel.replies["/1.0/Acme/models/Bad/tip/Bad.zip"] = reply
    with pytest.raises(RunError, match=f"models/Bad: .*{cause}"):
        fetch(world(tmp_path, f"{fuel.models}/Bad", f"{fuel.models}/Good"))
    assert {path.parents[1].name for path in fuel.cache.rglob("*.*") if path.is_file()} == {"good"}


def test_a_model_without_the_file_that_is_named_is_a_failure(bench, fuel):
    fuel.replies["/1.0/Acme/models/A/tip/A.zip"] = archive("")
    with pytest.raises(RunError, match="lacks a file"):
        fetch(bench.write({"w": {"shape": {"mesh": f"{fuel.models}/A/tip/files/p.obj"}}}))


def test_a_malformed_model_does_not_stop_the_others(tmp_path, fuel):
    insides = {"Bad": "<link>", "Room": include(f"{fuel.models}/Desk"), "Desk": ""}
    for name, inside in insides.items():
        fuel.replies[f"/1.0/Acme/models/{name}/tip/{name}.zip"] = archive(inside)
    assert "Desk" in fetch(world(tmp_path, f"{fuel.models}/Bad", f"{fuel.models}/Room"))


def test_an_archive_writes_only_inside_its_own_folder(tmp_path, fuel):
    stray = {"../../stray.txt": "x", str(tmp_path / "stray.txt"): "x"}
    fuel.replies["/1.0/Acme/models/A/tip/A.zip"] = archive("", **stray)
    fetch(world(tmp_path, f"{fuel.models}/A"))
    (model,) = fuel.cache.glob("*/acme/models/a/3")
    assert [model in path.parents for path in tmp_path.rglob("stray.txt")] == [True, True]
