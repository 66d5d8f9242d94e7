"""Draws viewer.jpg: the demo's robot in the yard, as Chromium shows it on a laptop's screen."""

import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from PIL import Image
from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent
SIZE = (1366, 768)
MOMENT = 7.0  # s

ROBOT = {
    "urdf": "demo/robot.urdf.xacro",
    "pose": {"xyz": [-1.2, -1.6, 0], "rpy_deg": [0, 0, 75]},
    "motion": {
        "type": "drive",
        "wheels": {"radius": 0.08, "separation": 0.42},
        "odometry": {"radius": 0.081, "separation": 0.47},
        "commands": [
            {"t": 0, "linear": 0.8, "angular": -0.3},
            {"t": 2.2, "linear": 0.8, "angular": -0.65},
            {"t": 4, "linear": 0.8, "angular": 0.3},
        ],
    },
}
LIDAR = {"type": "lidar", "parent": "cart/scan_link", "rate": 10, "max_range": 20}
CHANGES = {
    "duration": None,
    "entities.cart": ROBOT,
    "entities.forklift.motion": None,
    "entities.worker": {
        "person": True,
        "pose": {"xyz": [9.5, 6, 0], "rpy_deg": [0, 0, 228]},
        "motion": {"type": "constant", "velocity": [0.7, 0, 0]},
    },
    "sensors.cam.pose.xyz": [0.25, 0, 0.6],
    "sensors.cam.ground_truth": None,
    "sensors.cam.rate": 2,
    "sensors.imu": {"device": "bmi088", "parent": "cart/imu_link"},
    "sensors.points": {"device": "vlp16", "parent": "cart/points_link"},
    "sensors.scan": LIDAR | {"dropout": {"probability": 0.05}},
    "sensors.wheels": {"type": "encoder", "parent": "cart", "rate": 50},
}


def post(address, path, body):
    return urlopen(address.replace("/?", f"/{path}?"), json.dumps(body).encode()).read()


def run_to_the_moment(address):
    """Step there before the browser opens, so that the picture is the same on any machine."""
    topics = ("/points", "/scan", "/cam/image_raw", "/cam/depth")
    watch = {"layers": dict.fromkeys(topics, "")}
    while b'"state":"paused"' not in post(address, "frame", watch):
        time.sleep(0.2)
    for _ in range(round(MOMENT / 0.1)):
        post(address, "frame", watch)
        post(address, "action", {"do": "step"})


def screenshot(address):
    with sync_playwright() as driver:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        viewport = {"width": SIZE[0], "height": SIZE[1]}
        page = browser.new_page(viewport=viewport, device_scale_factor=2)
        page.set_default_timeout(120_000)
        page.goto(address)
        page.wait_for_selector("#images figure:not(.silent)")
        page.locator("#shadows").dispatch_event("click")
        page.wait_for_selector("#loading", state="hidden")
        page.wait_for_timeout(15_000)
        return page.screenshot()


def main():
    line = [sys.executable, "-m", "bm_sensors.cli", "run", HERE.parents[1] / "config/yard.yaml"]
    line += ["--view", "--paused", "--set", "step=0.1"]
    for key, value in CHANGES.items():
        line += ["--set", f"{key}={json.dumps(value)}"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as run:
        try:
            address = re.search(r"http://\S+", run.stdout.readline())[0]
            run_to_the_moment(address)
            picture = Image.open(io.BytesIO(screenshot(address))).convert("RGB")
        finally:
            run.send_signal(signal.SIGINT)
            run.communicate()
    picture.resize(SIZE, Image.Resampling.LANCZOS).save(HERE / "viewer.jpg", quality=86)


if __name__ == "__main__":
    main()
