"""Shows that a change to the code alters no message: records scenarios and hashes each topic.

    python validation/message_hashes.py                # compare with message_hashes.json
    python validation/message_hashes.py demo camera    # only these scenarios
    python validation/message_hashes.py --store        # after an intended change of results

The last digits of results depend on the processor and on the versions of NumPy, Open3D and MuJoCo.
On another machine, store the hashes before you change the code.
"""

import argparse
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from mcap.reader import make_reader

ROOT = Path(__file__).absolute().parents[1]
STORED = Path(__file__).with_suffix(".json")
ACCEPTANCE = ROOT.parent / "shared" / "acceptance"
SHIPPED_SECONDS = {
    "crowd": 2,
    "demo": 10,
    "docking": 16,
    "nav2": 3,
    "patrol": 20,
    "quadcopter": 3,
    "satellite": 20,
    "warehouse": 5,
    "yard": 0.5,
}


def scenarios() -> dict[str, list[str]]:
    """The arguments of `bm-sensors record` for each shipped and acceptance scenario."""
    shipped = {
        name: [str(ROOT / "config" / f"{name}.yaml"), "--duration", str(seconds)]
        for name, seconds in SHIPPED_SECONDS.items()
    }
    return shipped | {file.stem: [str(file)] for file in sorted(ACCEPTANCE.glob("*.yaml"))}


def topic_hashes(arguments: list[str]) -> dict[str, str]:
    """Record one scenario, and hash the times and bytes of each topic of each bag."""
    hashes = defaultdict(hashlib.sha256)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        command = [sys.executable, "-m", "bm_sensors.cli", "record", *arguments]
        command += ["--ideal", "-o", str(folder)]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            sys.exit(run.stderr)
        for file in sorted(folder.rglob("*.mcap")):
            bag = file.parent.relative_to(folder)
            with file.open("rb") as stream:
                for _, channel, message in make_reader(stream).iter_messages(log_time_order=False):
                    # A robot's description names its meshes by absolute path.
                    data = message.data
                    if channel.topic.endswith("robot_description"):
                        data = re.sub(rb'file://[^"]*/', b"", data[8:])
                    hashes[f"{bag}:{channel.topic}"].update(b"%d " % message.log_time + data)
    return {topic: hashes[topic].hexdigest()[:16] for topic in sorted(hashes)}


def main() -> int:
    known = scenarios()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(known))
    parser.add_argument("--store", action="store_true", help="replace the stored hashes")
    options = parser.parse_args()
    for name in set(options.names) - set(known):
        parser.error(f"there is no scenario '{name}'")
    if platform.machine() == "x86_64":
        # OpenBLAS picks its kernels by processor, and those for AVX-512 round differently.
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    stored = json.loads(STORED.read_text()) if STORED.exists() else {}
    failed = False
    for name in options.names or known:
        found = topic_hashes(known[name])
        if options.store:
            stored[name] = found
            STORED.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
            continue
        changed = sorted({topic for topic, _ in found.items() ^ stored[name].items()})
        print(f"{name}: {', '.join(changed) or 'the same'}", flush=True)
        failed = failed or bool(changed)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
