"""The files of `bm-sensors map`: the world that it reads, and the YAML and image that it writes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem, file_error
from bm_sensors.core.outputs import (
    check_replaceable,
    header_contains,
    protect_inputs,
    staging_folder,
)
from bm_sensors.core.process import stop_on_signals
from bm_sensors.formats.occupancy import Occupancy, write_occupancy
from bm_sensors.formats.point_clouds.reader import is_point_cloud
from bm_sensors.formats.recognise import is_mjcf
from bm_sensors.formats.yaml_file import Document, read_yaml
from bm_sensors.scenario.inputs import read_inputs
from bm_sensors.world.assembly import assemble
from bm_sensors.world.model import WorldModel


def load_world(path: Path, folders: Sequence[Path]) -> WorldModel:
    """Load a world's file as a scenario would, with that file for its one entity."""
    entity: dict[str, object] = {"shape": {"mesh": str(path)}}
    if path.suffix.lower() in (".sdf", ".world", ".xacro", ".xml", ""):
        entity = {"sdf": str(path)}
    if is_mjcf(path):
        entity = {"mjcf": str(path)}
    elif is_point_cloud(path):
        entity = {"point_cloud": str(path)}
    data = {"version": 1, "search_paths": list(map(str, folders)), "entities": {"scenery": entity}}
    try:
        inputs = read_inputs(Document(path, data), Path.cwd())
    except InputError as error:
        raise InputError(*(Problem(problem.cause) for problem in error.problems)) from None
    settings = inputs.settings
    return assemble(settings.entities, inputs.descriptions, settings.environment, inputs.files)


def check_map_replaceable(output: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Refuse to replace anything but an earlier map of this command, and its image."""
    image = output.with_suffix(".pgm")
    protect_inputs((output, image), inputs)
    check_replaceable(output, force, "a map that this command wrote", _is_own_map)
    check_replaceable(
        image, force, f"the image of {output.name}", lambda path: _image_of(output) == path.name
    )


def _is_own_map(path: Path) -> bool:
    """`write_occupancy` quotes the image's name, which SLAM's map savers do not."""
    return header_contains(path, b'.pgm"\nmode: trinary\nresolution: ')


def _image_of(path: Path) -> str | None:
    """The name of a map's image, or None for any other file."""
    try:
        data = read_yaml(path).data
    except InputError:
        return None
    if not (isinstance(data, dict) and "image" in data and "resolution" in data):
        return None
    return Path(str(data["image"])).name


def write_map(output: Path, grid: Occupancy) -> Path:
    """Write both files under hidden names, and then move them into place. Returns the image."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with staging_folder(output.parent, output.name) as staging:
            image = write_occupancy(staging / output.name, grid)
            with stop_on_signals():  # which keeps a signal from parting the two
                image.replace(output.with_name(image.name))
                (staging / output.name).replace(output)
    except OSError as error:
        raise file_error(output, f"cannot be written: {error.strerror}") from None
    return output.with_name(image.name)
