"""Installs a sensor type as pip would: a module, and metadata with its entry point."""

import re


def write_plug_in(folder, type_name, source):
    """`source` defines `TYPE`. The type is found once `folder` is on Python's path."""
    module = re.sub(r"\W", "_", folder.name)  # of its own, as Python remembers modules
    (folder / f"{module}.py").write_text(source)
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[bm_sensors.sensors]\n{type_name} = {module}:TYPE\n")
