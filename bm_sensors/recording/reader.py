"""`Recording`, through which every tool reads a recording's folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.messages.codec import Message
from bm_sensors.messages.truth import TRUTH_STATE
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.changes import WORLD_CHANGES, WorldChanges, read_world_changes
from bm_sensors.recording.checksums import CHECKED, verify_file
from bm_sensors.recording.entities import RecordedEntity, entities_in_scenario, read_entities
from bm_sensors.recording.layout import (
    ENTITIES,
    MEASUREMENTS,
    MOUNTS,
    SCENARIO,
    SCENERY,
    TRUTH,
    bags_of,
)
from bm_sensors.recording.lifetimes import Lifetime, lifetimes_of
from bm_sensors.recording.manifest import read_manifest
from bm_sensors.recording.motion import TrueMotion
from bm_sensors.recording.mounts import Mount, read_mounts
from bm_sensors.recording.scenery import Scenery, read_scenery
from bm_sensors.recording.settings import StoredScenario, read_scenario


class Recording:
    """A recording's folder, opened for reading.

    Only the manifest is read at once. Every other file is read when it is first needed, and checked
    against its checksum; one that is missing or damaged raises `InputError`. So the measurements
    can be read without access to `truth/`. Messages are streamed, and none is kept.

    Nothing outside the folder is needed: neither the scenario's meshes nor its plug-ins.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)

    @property
    def has_truth(self) -> bool:
        """Whether `truth/` is there, and this user may enter it."""
        return os.access(self.folder / TRUTH, os.X_OK)

    @cached_property
    def scenario_file(self) -> Path:
        """The path of the scenario as it was run, with its overrides and its seed."""
        return self._verified(SCENARIO)

    @cached_property
    def settings(self) -> StoredScenario:
        """The settings of that scenario which readers need."""
        return read_scenario(self.scenario_file)

    @cached_property
    def sensors(self) -> Mapping[str, Mount]:
        """Each sensor's places, topics and settings, by label and in the order of the names."""
        return read_mounts(self._verified(MOUNTS), self._changes, self.manifest.start_ns)

    @cached_property
    def entities(self) -> Mapping[str, RecordedEntity]:
        """The entities at the start: their parents and links, and what is known of contacts."""
        if self.manifest.is_legacy:
            return entities_in_scenario(self.settings, self.manifest.inputs.values())
        return read_entities(self._verified(ENTITIES))

    @cached_property
    def lifetimes(self) -> list[Lifetime]:
        """Every entity that the run had at any time, in the order in which they came."""
        try:
            return lifetimes_of(self.entities, self._changes, self.manifest.start_ns)
        except KeyError as error:
            cause = f"damaged bag: {WORLD_CHANGES.topic} names {error}, which was not there"
            raise file_error(self.truth_bag().path, cause) from None

    @cached_property
    def scenery(self) -> Scenery:
        """The visible geometry at the start of the run."""
        return read_scenery(self.folder / TRUTH / SCENERY)

    def clock_of(self, mount: Mount) -> str | None:
        """Return the entity whose clock stamps a sensor's messages, or None if there is none."""
        placement = mount.placements[0]
        return placement.clock if placement.entity else self.settings.clock_of(mount.name)

    def measurement_bag(self) -> Bag:
        """Open the bag of the sensors' measurements, for one pass."""
        return Bag(self.folder / MEASUREMENTS, self.manifest.closed)

    def truth_bag(self) -> Bag:
        """Open the bag of truth, for one pass."""
        return Bag(self.folder / TRUTH, self.manifest.closed)

    def public_bags(self) -> list[Bag]:
        """Open the measurements and, if a live run recorded any, the user's own topics."""
        paths = [path for path in bags_of(self.folder) if path.name != TRUTH]
        return [Bag(path, self.manifest.closed) for path in paths]

    def read_motion(
        self,
        bodies: Iterable[int] = (),
        subscribe: Callable[[Topic], Listener | None] = lambda topic: None,
        bag: Bag | None = None,
    ) -> TrueMotion:
        """Read the run's episodes and contacts, and the motion of `bodies`, from the truth bag.

        `subscribe` can listen to any truth topic during the same pass, as with `Bag.play`. A
        listener that needs the messages' times gives the `bag` that it has opened.
        """
        motion = TrueMotion(bodies)

        def subscribe_with_motion(topic: Topic) -> Listener | None:
            listener = subscribe(topic)
            if topic.type != TRUTH_STATE:
                return listener

            def add_state(state: Message) -> None:
                motion.add(state)
                if listener:
                    listener(state)

            return add_state

        bag = bag or self.truth_bag()
        bag.play(subscribe_with_motion)
        motion.cut_off = bag.cut_off
        return motion

    def verify(self) -> None:
        """Raise `InputError` if any file is damaged, or if a bag that was closed is cut off."""
        self.verify_truth_files()
        for bag in (*self.public_bags(), self.truth_bag()):
            bag.verify()

    def verify_truth_files(self) -> None:
        """Raise `InputError` if one of the files beside the truth bag is damaged."""
        for name in CHECKED:
            self._verified(name)
        read_scenery(self.folder / TRUTH / SCENERY)

    @cached_property
    def _changes(self) -> list[WorldChanges]:
        return [] if self.manifest.is_legacy else read_world_changes(self.truth_bag())

    def _verified(self, name: str) -> Path:
        path = self.folder / TRUTH / name
        if not self.manifest.is_legacy:
            verify_file(path)
        return path
