"""The `view` command, and the viewer of a live run."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import Port
from bm_sensors.cli.recordings import RecordingFolder

if TYPE_CHECKING:
    from bm_sensors.ros.observer import Observer
    from bm_sensors.ros.options import RunOptions
    from bm_sensors.scenario.compiled import Scenario


def view(
    folder: RecordingFolder,
    port: Port = None,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Expand the scenario's xacro files, which can run code."),
    ] = False,
) -> None:
    """Play a recording in the browser.

    \b
    Example:
      bm-sensors view out

    It prints the address to open, and serves it until Ctrl-C. For a live run, use run --view.
    """
    from bm_sensors.tools.viewer.serving import play_recording

    play_recording(folder, port, trust)


def viewer_if_asked(
    scenario: "Scenario", options: "RunOptions"
) -> "AbstractContextManager[Observer | None]":
    """Return the context in which a live run's viewer is served. Without `view` it yields None."""
    if not options.view:
        return nullcontext()
    from bm_sensors.tools.viewer.serving import live_viewer

    return live_viewer(scenario, options.port)
