"""A process that hangs after its work still ends, with the status and the words of that work."""

import subprocess
import sys

import pytest
from scenarios import ROOT

pytestmark = [pytest.mark.live, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]
# Through PyDLL, a call keeps the interpreter's lock, as rclpy does while it destroys a node.
LINGERER = """import atexit, ctypes
from bm_sensors.core.errors import RunError, file_error
from bm_sensors.ros import session
atexit.register(ctypes.PyDLL(None).sleep, 1000)
with session.session([], False, grace=1):
    print("the summary")
    {ending}
"""


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("pass", 0, ""),
        ("raise RunError('it failed')", 1, "error: it failed"),
        ("raise file_error('a.yaml', 'it is bad')", 2, "error: a.yaml: it is bad"),
        ("1 / 0", 1, "ZeroDivisionError"),
    ],
    ids=["success", "failed-run", "bad-input", "bug"],
)
def test_a_process_that_hangs_after_its_session_ends_all_the_same(
    client, tmp_path, ending, status, words
):
    environment = client.environment | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": ""}
    line = [sys.executable, "-c", LINGERER.format(ending=ending)]
    result = subprocess.run(
        line, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=90
    )
    assert (result.returncode, result.stdout) == (status, "the summary\n"), result.stderr
    assert words in result.stderr
    assert not list(tmp_path.glob("*.xml"))
