"""The viewer in headless Chromium. Software WebGL is costly, so there is one small window."""

import io
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from commands import started_command
from PIL import Image
from scenarios import box, command, drive, fan
from viewers import ADDRESS, ask, position, unpack

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.browser,
    pytest.mark.slow,
    pytest.mark.live,
    pytest.mark.skipif(not CHROMIUM, reason="no Chromium"),
]
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

PATIENCE = 90_000  # ms
HOSTILE = "<img src=x onerror=alert(1)><b>&amp;"
MAGENTA = box((0.8, 0.8, 0.8), (2.2, 0, 0.4), material={"color": [1, 0, 1]})
SCAN = {"type": "lidar", "parent": "rover", "rate": 10, "horizontal": fan(40, -20, 20)}
SCAN |= {"pose": {"xyz": [0, 0, 0.4]}}


@contextmanager
def opened_page():
    """A page that fails the test on a script's error, a dialog, or a request to another host."""
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags, timeout=PATIENCE)
        page = browser.new_page(viewport={"width": 700, "height": 440})
        page.set_default_timeout(PATIENCE)
        mishaps, requests = [], []
        page.on("pageerror", mishaps.append)
        page.on("dialog", mishaps.append)
        page.on("console", lambda line: "INVALID_" in line.text and mishaps.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        browser.close()
    assert not mishaps
    assert all(url.startswith("http://127.0.0.1:") for url in requests)


def places_of(page, is_color):
    """The pixels (x, y) of the window that have a colour, once there are some."""
    for _ in range(300):
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        scene = np.array(picture, int)[:, : int(page.locator("#scene").bounding_box()["width"])]
        places = np.argwhere(is_color(*scene.transpose(2, 0, 1)))[:, ::-1]
        if len(places) > 20:
            return places
        page.wait_for_timeout(300)
    raise AssertionError("the colour never appears")


def is_magenta(red, green, blue):
    return (red > 130) & (blue > 130) & (green < 50)


def is_scan(red, green, blue):
    return (red == 255) & (green < 50) & (blue < 70)


def expect_text_only(page):
    expect(page.locator("#title")).to_contain_text(HOSTILE)
    assert HOSTILE in page.title()
    assert not page.locator("img, b").count()


@pytest.mark.requirement("SENSOR-002")
def test_a_user_drives_drags_and_breaks_a_live_run_and_then_seeks_in_a_recording(bench, client):
    rover = {"urdf": "rover.urdf", "motion": drive(max_acceleration=10)}
    entities = {"rover": rover, "crate": MAGENTA}
    path = bench.write(entities, {"scan": SCAN}, name=f"{HOSTILE}.yaml", step=0.05)
    run = client.start("run", path, "--view", "--paused")
    client.until(lambda: ADDRESS.search(client.log(run)))
    address = ADDRESS.search(client.log(run))[0]

    rover["motion"] = drive((0, 0.25, 0), max_acceleration=1e3)
    faults = [{"t": 2.5, "sensor": "scan", "mode": "dead"}]
    path = bench.write(entities, {"scan": SCAN}, duration=4, step=0.05, faults=faults)
    command("record", path, "-o", bench.folder / HOSTILE)
    log = bench.folder / "view.log"
    log.touch()

    with (
        started_command(["view", bench.folder / HOSTILE], bench.folder, log),
        opened_page() as page,
    ):
        assert page.goto(address[:-1]).status == 403
        assert not page.locator("canvas").count()
        use_a_live_run(page, address)
        client.interrupt(run)
        expect(page.locator("#notice")).to_contain_text("has ended")
        client.until(lambda: ADDRESS.search(log.read_text()))
        use_a_recording(page, ADDRESS.search(log.read_text())[0])


def use_a_live_run(page, address):
    def truly(name):
        while "stage" not in (frame := unpack(ask(address, "/frame", {})[1])):
            page.wait_for_timeout(100)  # the run is in the middle of a change
        return position(frame, name)

    def press(selector):
        page.locator(selector).dispatch_event("click")

    page.goto(address)
    expect_text_only(page)
    state, whereabouts = page.locator("#state"), page.locator("#whereabouts")
    crate = np.median(places_of(page, is_magenta), axis=0)

    # A drag to the right of the picture is one towards -y.
    page.keyboard.press("m")
    page.mouse.move(*crate)
    page.mouse.down()
    page.mouse.move(crate[0] + 8, crate[1])
    page.mouse.up()
    page.keyboard.press("m")
    for _ in range(900):
        if truly("crate")[1] < 0:
            break
        page.wait_for_timeout(100)
    assert truly("crate") == pytest.approx((2.2, -0.2, 0.4), abs=0.19)

    expect(state).to_have_text("paused")
    while page.locator("#time").inner_text() == "0.00 s":  # a step is refused before the start
        page.keyboard.press(".")
        page.wait_for_timeout(500)

    page.keyboard.press("Space")
    page.keyboard.down("s")
    expect(whereabouts).to_have_text(re.compile(r"x -\d.* 0\.70 m/s"))
    page.locator("#title").dispatch_event("contextmenu")  # whose menu would get the key's release
    expect(whereabouts).to_have_text(re.compile(r"x -\d.* 0° +0\.00 m/s"))
    page.keyboard.up("s")
    page.keyboard.down("s")
    expect(whereabouts).to_have_text(re.compile(r"x -\d.* 0\.70 m/s"))
    page.keyboard.up("s")
    expect(whereabouts).to_have_text(re.compile(r"x -\d.* 0° +0\.00 m/s"))
    stick = page.locator("#stick").bounding_box()
    page.mouse.move(stick["x"] + 5, stick["y"] + stick["height"] / 2)
    page.mouse.down()
    expect(whereabouts).to_have_text(re.compile(r" [1-9]\d*° "))
    page.mouse.up()

    row = page.locator("[data-sensor=scan]")
    press("[data-sensor=scan] button:text-is('Break')")
    press("button:text-is('Dead')")
    expect(row.locator(".trouble")).to_have_text("Fault: dead")
    expect(row.locator(".lost")).not_to_have_text("0")
    press("[data-sensor=scan] button:text-is('Mend')")
    expect(row.locator(".trouble")).to_have_text("")

    page.keyboard.press("Space")
    expect(state).to_have_text("paused")
    press("#reset")
    expect(page.locator("#time")).to_have_text("0.00 s")
    expect(whereabouts).to_have_text(re.compile(r"x 0\.00 +y 0\.00 +0°"))


def use_a_recording(page, address):
    page.goto(address)
    expect_text_only(page)
    expect(page.locator("#time")).not_to_have_text("0.00 s of 4")  # it plays by itself
    page.locator("#seek").fill("4")
    expect(page.locator("#play")).to_have_text("Play")
    trouble = page.locator("[data-sensor=scan] .trouble")
    expect(trouble).to_have_text("Fault: dead")
    page.locator("#seek").fill("2")
    expect(page.locator("#time")).to_have_text("2.00 s of 4")
    expect(page.locator("#whereabouts")).to_contain_text("x 0.50")
    expect(trouble).to_have_text("")
    # The scan lies across the crate.
    crate, scan = (np.median(places_of(page, each), axis=0) for each in (is_magenta, is_scan))
    assert scan == pytest.approx(crate, abs=30)
