"""The command `labels`, which shows what a scenario's ground truth calls things."""

from typing import Annotated

import typer

from bm_sensors.cli.options import ScenarioFile, Sets, compile_with_flags

_ORIGINS = {
    "pattern": "labels.classes",
    "gazebo": "Gazebo's plug-in",
    "name": "its name",
    "entity": "its entity",
}


def labels(
    scenario: ScenarioFile = None,
    sets: Sets = None,
    every: Annotated[
        bool,
        typer.Option("--all", help="List the full name of each visual, submesh and material."),
    ] = False,
) -> None:
    """List a scenario's instances and their classes.

    \b
    Example:
      bm-sensors labels config/warehouse.yaml --all

    A pattern of labels.classes may match a name that --all lists, or its start up to a slash.
    """
    found = compile_with_flags(scenario, sets, None, {}).labels
    rows = [("CLASS", "FROM", "NAME")]
    for name, label in found.parts() if every else found.instance_labels():
        has_none = label.origin == "entity" and label.category not in found.taxonomy.classes
        rows.append((label.category, "-" if has_none else _ORIGINS[label.origin], name))
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    for category, origin, name in rows:
        print(f"{category:{widths[0]}}  {origin:{widths[1]}}  {name}")
    classed = [instance.category for instance in found.instances if instance.class_id]
    print(
        f"\nInstances: {len(found.instances):,}. Classes: {len(set(classed))}. "
        f"Instances without a class: {len(found.instances) - len(classed):,}."
    )
