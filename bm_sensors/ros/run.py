"""A live run, from the start barrier to the summary."""

from __future__ import annotations

import gc
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from rclpy.node import Node

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.time import SECOND
from bm_sensors.engine.sealed_lengths import state_length
from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.engine.world_outputs import WorldOutputs
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.encryption import fresh_key
from bm_sensors.recording.recorder import Recorder, check_folder
from bm_sensors.ros.background_executor import BackgroundExecutor
from bm_sensors.ros.barrier import Barrier
from bm_sensors.ros.dds.transport import LARGE, any_large, needs_large_segment
from bm_sensors.ros.executor import Health, LocalExecutor, SensorExecutor
from bm_sensors.ros.lockstep import Lockstep, watched_spec
from bm_sensors.ros.loop import Loop
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.remote.executor import RemoteExecutor
from bm_sensors.ros.remote.processes import Children
from bm_sensors.ros.sensor_node import SensorNode
from bm_sensors.ros.session import Session, answering_parameters, named_node, new_node, session
from bm_sensors.ros.truth_transport import TruthTransport, key_path
from bm_sensors.ros.user_topics import user_topics
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.scenario.compiler import Scenario


def run_live(scenario: Scenario, options: RunOptions) -> None:
    stations = prepare(scenario, options)
    large = any(needs_large_segment(station.specs) for station in stations)
    with session([], large or state_length(scenario) >= LARGE) as ros:
        LiveRun(new_node("world"), scenario, stations, options, ros, []).run()


def prepare(scenario: Scenario, options: RunOptions) -> list[SensorOutputs]:
    """The checks that need no ROS."""
    if options.record:
        check_folder(Path(options.record), options.force, scenario.input_hashes())
        if (
            options.key_file
            and Path(options.record).resolve() in Path(options.key_file).resolve().parents
        ):
            raise file_error(options.key_file, "keep the key outside the recording's folder")
    return [SensorOutputs(scenario, device, codec_in_use()) for device in scenario.devices]


class LiveRun:
    """One run of the world node and its sensors.

    `arguments` are the ROS arguments, which the processes of isolated sensors inherit.
    """

    def __init__(
        self,
        node: Node,
        scenario: Scenario,
        stations: list[SensorOutputs],
        options: RunOptions,
        ros: Session,
        arguments: Sequence[str],
    ) -> None:
        self._node, self._scenario, self._stations = node, scenario, stations
        stop, self._discovery = ros
        self._options, self._stop, self._arguments = options, stop, arguments
        self._vault = TruthTransport(codec_in_use(), scenario.sealed)
        self._key_file = key_path(options.key_file, node)
        if options.key_file and not scenario.sealed:
            node.get_logger().warning("truth is open, so no key file is written")
        self._paced = options.pace() > 0
        specs, self._lockstep = [o for station in stations for o in station.specs], None
        if options.lockstep:
            watched = watched_spec(node, options.lockstep, specs, self._vault.codec)
            self._lockstep = Lockstep(node, watched, options)
        self._world = world = WorldNode(node, scenario, self._vault, options, self._lockstep, stop)
        self._users = user_topics(node, scenario, options, [*specs, *world.station.specs])
        self._loop = Loop(world, options, scenario.settings.step, self._users, stop)

    def run(self) -> None:
        world = self._world
        with ExitStack() as cleanup:
            if self._scenario.sealed:
                self._vault.use(cleanup.enter_context(fresh_key(self._key_file)))
            world.publishers.publish(world.station.latched(world.clock))
            self._gather_sensors(cleanup)
            cleanup.callback(self._loop.close)
            if not self._pass_barrier():
                return
            if self._options.record:
                self._open_recording(Path(self._options.record), cleanup)
            gc.freeze()  # a full collection of the scene's objects would hold up messages
            began, first = time.monotonic(), world.clock
            self._loop.run()
            if not world.finished:
                for crew in world.conveyor.crews:
                    crew.give_up()
            speed = (world.clock - first) / SECOND / (time.monotonic() - began)
            world.report("finished" if world.finished else "stopped", speed)
            world.publishers.flush(time.monotonic() + 2)
            self._loop.drain()
        print(self._summary(speed), flush=True)
        if failure := self._failure():
            raise RunError(failure)

    def _failure(self) -> str:
        """Why a run that came to its end, or was stopped, cannot be trusted. Empty if it can."""
        if absent := self._absent():
            return "the run went on without the sensors " + ", ".join(absent)
        if silences := self._world.inputs.silences():
            return "the other simulator sent " + ", and ".join(silences)
        return ""

    def _absent(self) -> list[str]:
        return [
            sensor.name if sensor.death else f"{sensor.name} (until it rejoined)"
            for sensor in self._world.health()
            if sensor.death or sensor.rejoins
        ]

    def _gather_sensors(self, cleanup: ExitStack) -> None:
        world, layout, history = self._world, self._options.layout, self._scenario.new_history
        named = [station for station in self._stations if not station.device.in_world]

        def local(node: Node, station: SensorOutputs) -> SensorNode:
            sensor = SensorNode(node, station, self._vault, self._paced, world.clock)
            if sensor.publishers.batched:
                world.conveyor.batching.append(sensor.publishers)
            return sensor

        def hire(crew: SensorExecutor) -> None:
            world.conveyor.crews.append(crew)
            cleanup.callback(crew.close)

        if layout == "composed":
            nodes = [local(named_node(station.device.name), station) for station in named]
            cleanup.enter_context(answering_parameters(sensor.node for sensor in nodes))
            large = [n for n in nodes if world.pacer.factor and any_large(n.station.specs)]
            small = [node for node in nodes if node not in large]
            small.sort(key=lambda node: -node.pipeline.settings.rate)  # the most urgent first
            hire(LocalExecutor(small, history(), world.recorded))
            if large:
                hire(BackgroundExecutor(large, history(), world.recorded))
        else:
            children = Children() if layout == "isolated" else None
            if children:
                cleanup.callback(children.end)
                children.start(self._scenario, self._key_file, self._arguments)
            hire(RemoteExecutor(self._scenario, named, self._options, self._vault, world, children))
        if hosted := [local(self._node, s) for s in self._stations if s.device.in_world]:
            hire(LocalExecutor(hosted, history(), world.recorded, stepwise=True))

    def _pass_barrier(self) -> bool:
        world = self._world
        barrier = Barrier(self._node, self._options.wait_for, self._lockstep, self._discovery)
        remote = [device for device in self._scenario.devices if not device.in_world]
        own = 0 if self._options.layout == "composed" else len(remote)
        began = time.monotonic()
        barrier.passed(world.health(), world.audience(own))  # discovery settles meanwhile
        for device in self._scenario.devices:
            if device.in_world or not own:
                device.pipeline.prepare()
        while not barrier.passed(world.health(), world.audience(own)):
            if self._stop.requested:
                return False
            self._loop.serve(0.02, f"waiting for {barrier.waiting_for}")
            if time.monotonic() - began > 3:
                text = f"waiting for {barrier.waiting_for}"
                self._node.get_logger().info(text, throttle_duration_sec=5)
        world.started = True
        access = f"sealed with {self._key_file}" if self._scenario.sealed else "open"
        state = "paused" if world.paused else "running"
        self._node.get_logger().info(
            f"{state}, with {len(world.health())} sensors; truth is {access}"
        )
        return True

    def _open_recording(self, folder: Path, cleanup: ExitStack) -> None:
        world, options = self._world, self._options
        stations: list[WorldOutputs | SensorOutputs] = [world.station, *self._stations]
        specs = [spec for station in stations for spec in station.specs]
        parts = (folder, self._scenario, world.world, self._vault.codec, specs)
        world.recorder = recorder = Recorder(*parts, ideal=options.ideal, force=options.force)
        recorder.write(
            emission for station in stations for emission in station.latched(world.clock)
        )

        def close(kind: object, error: BaseException | None, traceback: object) -> None:
            failure = self._failure()
            if error is not None:
                # Only our own errors are known to say nothing of truth.
                failure = str(error) if isinstance(error, RunError) else type(error).__name__
            stopped = self._stop.requested
            recorder.close(world.clock, world.finished, stopped=stopped, failure=failure)

        cleanup.push(close)

    def _losses(self, sensor: Health, topic: str) -> tuple[str, str]:
        """The messages that dropped out or had no subscriber, and a remark on them."""
        unheard = sensor.misses.get(topic, 0)
        lost = str(sensor.dropped + unheard)
        if topic in sensor.stalls:
            return f"{lost}+", "  a subscriber stalled"
        if not unheard:
            return lost, ""
        recorded = ", but are recorded" if self._options.record else ""
        return lost, f"  {unheard} had no subscriber{recorded}"

    def _summary(self, speed: float) -> str:
        seconds = self._world.captured / SECOND
        lines = [
            f"Ran {seconds:g} s at {speed:.2f} times real time.",
            f"{'topic':24}{'messages':>10}{'lost':>8}{'Hz':>10}",
        ]
        health = {sensor.name: sensor for sensor in self._world.devices()}
        for station in self._stations:
            sensor = health[station.device.name]
            for topic in station.main_topics:
                name, rate = self._node.resolve_topic_name(topic), sensor.delivered / (seconds or 1)
                lost, remark = self._losses(sensor, topic)
                lines.append(f"{name:24}{sensor.delivered:10}{lost:>8}{rate:10.1f}{remark}")
        for topic, count in self._users.counts.items() if self._users else ():
            lines.append(f"{topic:24}{count:10}{'':8}{count / (seconds or 1):10.1f}")
            if not count:
                self._node.get_logger().warning(f"nothing came on {topic} to record")
        lines += [self._lockstep.summary()] if self._lockstep else []
        return "\n".join(lines)
