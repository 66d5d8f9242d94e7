"""The `fit` command."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import check_replaceable, write_atomically

_FOUND = "By default from the header, or else the only one that fits."


def fit(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A CSV file, a ROS 1 or 2 bag, or a recording.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="By default LOG's name + _device.yaml."),
    ] = None,
    topic: Annotated[str | None, Option(help="Of a bag with several IMUs.")] = None,
    start: Annotated[float | None, Option(min=0, help="Fit from this second of the log.")] = None,
    end: Annotated[float | None, Option(min=0, help="Fit up to this second.")] = None,
    columns: Annotated[
        str | None, Option(metavar="T,GX,GY,GZ,AX,AY,AZ", help="Names, or numbers from 1.")
    ] = None,
    rate: Annotated[float | None, Option(min=1e-4, max=1e5, help="Hz, in place of times.")] = None,
    time_unit: Annotated[str | None, Option(metavar="s|ms|us|ns", help=_FOUND)] = None,
    gyro_unit: Annotated[str | None, Option(metavar="rad/s|deg/s|deg/h", help=_FOUND)] = None,
    accel_unit: Annotated[str | None, Option(metavar="m/s2|g|mg", help=_FOUND)] = None,
    force: Annotated[bool, Option("--force", help="Replace the files of an earlier fit.")] = False,
) -> None:
    """Fit a still IMU's noise. Writes a device file, and its Allan deviation beside it as PNG."""
    from bm_sensors.formats.imu_logs.reader import LogOptions, read_imu_log
    from bm_sensors.tools.fit.allan_plot import allan_png, is_allan_png
    from bm_sensors.tools.fit.imu import device_text, fit_imu, is_fitted_device, summary

    name = f"{log.resolve().stem}_device.yaml"
    device = Path(name) if output is None else output / name if output.is_dir() else output
    if device.suffix not in (".yaml", ".yml"):
        raise file_error(device, "should end in .yaml, or be a folder that exists")
    plot = device.with_suffix(".png")
    check_replaceable(device, force, "the device file of an earlier fit", is_fitted_device, [log])
    check_replaceable(plot, force, "the plot of an earlier fit", is_allan_png, [log])
    given = {"time": time_unit, "gyro": gyro_unit, "accel": accel_unit}
    options = LogOptions(topic, columns, rate, {key: unit for key, unit in given.items() if unit})
    found = fit_imu(log, read_imu_log(log, options), start, end)
    picture, text = allan_png(found), device_text(found)
    write_atomically(device, text.encode())
    write_atomically(plot, picture)
    print(*summary(found), sep="\n")
    print(f"\nWrote {device} and {plot}. Use it in a scenario as `device: {device}`.")
