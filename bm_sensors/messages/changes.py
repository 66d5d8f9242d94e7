"""Spawns, deletions and new poses as JSON, as `TruthState` and `WorldStatus` carry them."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from bm_sensors.truth.commands import Change, Delete, SetPose, Spawn

_KINDS: dict[str, type[Change]] = {"spawn": Spawn, "delete": Delete, "set_pose": SetPose}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def change_text(change: Change) -> str:
    """Return a checked change as a JSON object: its kind under `change`, and its fields."""
    return json.dumps({"change": _NAMES[type(change)], **asdict(change)})


def read_change(text: str) -> Change:
    """Return the change that `change_text` wrote."""
    fields: dict[str, Any] = json.loads(text)
    kind = _KINDS[fields.pop("change")]
    if kind is SetPose:
        return SetPose(fields["entity"], tuple(fields["xyz"]), tuple(fields["rpy"]))
    return kind(**fields)
