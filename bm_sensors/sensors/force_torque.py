"""A six-axis force-torque sensor: the load that its parent link, and all beyond, puts on it.

With each body's mass m, centre c and inertia I, and the contact forces f at points p, about the
sensor's origin o:

    F = Σ m(g − a) + Σ f        τ = Σ (c − o) × m(g − a) − Σ (Iα + ω × Iω) + Σ (p − o) × f

So a hanging weight reads downward. An impact's impulse is added to the next sample, divided by
the period. A compliant sensor passes each axis through the response of a mass on a spring.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import IDENTITY, Pose, cross, rotate, unrotate
from bm_sensors.core.settings import Positive, Settings
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import ContactSensing
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import GROUND, Anchor, Contact
from bm_sensors.world.inertia import body_masses, total
from bm_sensors.world.model import PlacedLink


class ComplianceSettings(Settings):
    """With the mass that the sensor carries, these set the frequencies at which it rings."""

    stiffness: Positive
    """N/m."""
    rotational_stiffness: Positive
    """N·m/rad."""
    damping_ratio: float = Field(default=0.1, gt=0, le=100)
    """1 is critical."""


class ForceTorqueSettings(SensorSettings):
    """Channels: `force` (N) and `torque` (N·m). Its parent is the first link that it carries."""

    compliance: ComplianceSettings | None = None
    """Without it the sensor is rigid."""
    axes_of: str | None = None
    """`ENTITY/LINK` along whose axes it reads, still about its own origin. By default its own."""


class ForceTorque(Sensor[ForceTorqueSettings], ContactSensing):
    """A six-axis force-torque sensor, rigid or compliant."""

    channels = (Channel("force", "N", 3), Channel("torque", "N*m", 3))
    datasheet = Datasheet(
        truth_dependencies=("pose", "velocity", "acceleration", "impacts", "contacts"),
        environment_dependencies=("gravity",),
        envelope=(
            "rigid links; thrust and the ground under a drive's wheels are not loads",
            "compliance shapes the reading, and does not move the links",
        ),
    )

    def __init__(self, settings: ForceTorqueSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        links = [link for link in context.model.links() if self._carries(link)]
        self._links = {link.path for link in links}
        self.contacts_of = {link.entity for link in links}
        with under("axes_of"):
            self._axes = context.model.find(settings.axes_of).anchor if settings.axes_of else None
        self._masses = body_masses(context.model, links)
        if not self._masses and settings.compliance:
            raise setting_error(f"'{settings.parent}' carries no mass to ring", "compliance")
        if not self._masses:
            self.warnings = (f"'{settings.parent}' and the links beyond it have no mass",)

    def restart(self) -> None:
        self._spring: Floats | None = None  # (6, 2): each axis's reading and its rate

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the module's F in N and τ in N·m, along the sensor's axes or `axes_of`."""
        times = captures.instants()
        X_WS = truth.pose(mount, times)
        wrench = np.zeros((len(times), 2, 3))
        gravity = truth.environment("gravity", times)[:, None] * (0, 0, -1)
        for body, (mass, centre, tensor) in self._masses.items():
            state = truth.state(Anchor(body, Pose(centre)), times)
            spin = state.angular_velocity
            force = mass * (gravity - state.acceleration)
            inertial = state.angular_acceleration @ tensor + cross(spin, spin @ tensor)
            wrench[:, 0] += force
            wrench[:, 1] += cross(state.position - X_WS.position, force)
            wrench[:, 1] -= rotate(state.rotation, inertial)
        for row, time in enumerate(times.tolist()):
            contacts = truth.segments(time, time)[0].contacts
            if contacts:
                wrench[row] += self._loads(((c, c.force) for c in contacts), X_WS.position[row])
        R_WA = truth.pose(self._axes, times).rotation if self._axes else X_WS.rotation
        values = captures.mean(unrotate(R_WA[:, None], wrench).reshape(-1, 6))
        for before, after in pairwise(truth.segments(captures.previous_end, int(captures.end[-1]))):
            if after.impact and mount.body not in after.placed:
                pose = mount.state(after.bodies[0]).pose
                impulse = self._loads(((c, c.impulse) for c in after.contacts), pose.position)
                impulse += self._momentum(before.bodies[1], pose.position)
                impulse -= self._momentum(after.bodies[0], pose.position)
                axes = (self._axes or mount).state(after.bodies[0]).rotation
                impulse = unrotate(axes, impulse).ravel()
                values[captures.first_after(after.start)] += impulse / captures.period
        # The spring is where the sensor really is. The ideal value comes from the nominal mount.
        if self.settings.compliance and self._spring is None and mount is self.mount:
            self._response = self._transition(self.settings.compliance, truth, mount, captures)
        return {"force": values[:, :3], "torque": values[:, 3:]}

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        """Pass the loads through the spring's response, if the sensor is compliant."""
        if self.settings.compliance is None:
            return signals
        loads = np.hstack((signals["force"], signals["torque"]))
        for load in loads:
            rest = np.column_stack((load, np.zeros(6)))
            start = rest if self._spring is None else self._spring
            self._spring = rest + rotate(self._response, start - rest)
            load[:] = self._spring[:, 0]
        return {"force": loads[:, :3], "torque": loads[:, 3:]}

    def _carries(self, link: PlacedLink) -> bool:
        """Return whether a link's weight is on the sensor.

        A free body or a drive takes only its starting place from its parent.
        """
        for above in link.ancestry():
            if above is self.context.link:
                return True
            entity = self.context.model.entities[above.entity]
            if above is entity.root and above.moves and (entity.drive or entity.dynamics):
                break
        return False

    def _loads(self, loads: Iterable[tuple[Contact, float]], origin: Floats) -> Floats:
        wrench = np.zeros((2, 3))
        for contact, load in loads:
            if contact.other == GROUND:
                continue
            if load and contact.link in self._links and contact.other not in self._links:
                force = load * np.add(contact.normal, contact.friction)
                wrench += (force, cross(contact.point - origin, force))
        return wrench

    def _momentum(self, bodies: Floats, origin: Floats) -> Floats:
        momentum = np.zeros((2, 3))
        for body, (mass, centre, tensor) in self._masses.items():
            state = Anchor(body, Pose(centre)).state(bodies)
            linear = mass * state.velocity
            angular = state.rotation @ tensor @ state.angular_velocity
            momentum += (linear, angular + cross(state.position - origin, linear))
        return momentum

    def _transition(
        self, compliance: ComplianceSettings, truth: History, mount: Anchor, captures: Captures
    ) -> Floats:
        """Return each axis's free response over one period, for the load's first pose."""
        from scipy.linalg import expm

        time = int(captures.start[0])
        X_SW = truth.pose_at(mount, time).inverse()
        load = total(
            mass.seen_from(X_SW @ truth.pose_at(Anchor(body, IDENTITY), time))
            for body, mass in self._masses.items()
        )
        inertias = np.maximum((*[load.mass] * 3, *load.about(np.zeros(3)).diagonal()), 1e-12)
        stiffness = np.repeat((compliance.stiffness, compliance.rotational_stiffness), 3)
        zeta = compliance.damping_ratio
        rates = np.sqrt(stiffness / inertias) * captures.period
        return np.array([expm(np.array(((0, w), (-w, -2 * zeta * w)))) for w in rates])


class WrenchMessages(MessageBuilder[ForceTorque]):
    """Builds a `geometry_msgs/WrenchStamped`."""

    message_type = "geometry_msgs/msg/WrenchStamped"

    def build(self, header: Message, measurement: Measurement) -> Message:
        types, values = self.codec.types, measurement.values
        vectors = (self.codec.vector(*values[name].tolist()) for name in ("force", "torque"))
        return types[self.message_type](header, types["geometry_msgs/msg/Wrench"](*vectors))


FORCE_TORQUE = SensorType(ForceTorqueSettings, ForceTorque, WrenchMessages)
