"""Names what no reader consumed of a robot or world file, unless it is known to be harmless."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.xml.numbers import plain_numbers

# Each is a tag, or `parent/tag`.
_HARMLESS = frozenset(
    (
        # Gazebo's window and loudspeaker
        *("grid", "origin_visual", "visualize", "meta", "audio", "audio_source"),
        # The tuning of its solvers, and how it joins the links of a URDF
        *("allow_auto_disable", "max_contacts", "maxContacts", "provideFeedback"),
        *("contact/ode", "contact/bullet", "kp", "kd", "minDepth", "maxVel", "stopCfm", "stopErp"),
        *("implicitSpringDamper", "cfmDamping", "fudgeFactor", "limit/stiffness", "dissipation"),
        *("preserveFixedJoint", "disableFixedJointLumping", "convex_decomposition"),
        *("sampling", "use_terrain_paging", "granularity", "friction/bullet", "friction/torsional"),
        *("bounce/threshold", "gz:policies", "ode/max_vel", "ode/min_depth"),
        *("plugin/engine", "plugin/render_engine", "plugin/dynamic_pose_hertz"),
        *("plugin/state_hertz", "plugin/contacts", "plugin/include_entity_names"),
        "plugin/gz::system_priority",
        # The finish of a surface, which cameras draw matt
        *("material/specular", "light/specular", "shininess", "shader", "render_order"),
        *("roughness", "roughness_map", "metalness", "metalness_map", "glossiness", "normal_map"),
        *("glossiness_map", "specular_map", "environment_map", "ambient_occlusion_map"),
        *("double_sided", "collision/material"),
        # For the robot's controllers
        *("transmission", "safety_controller", "calibration"),
    )
)
# Sections that are harmless as long as they hold only these tags of the SDFormat specification.
_HARMLESS_INSIDE = {
    "gui": frozenset(
        (
            *("plugin", "camera", "pose", "frame", "view_controller", "projection_type"),
            *("track_visual", "name", "min_dist", "max_dist", "static", "use_model_frame", "xyz"),
            "inherit_yaw",
        )
    ),
    "physics": frozenset(
        (
            # The pace, and the engines with their solvers
            *("max_step_size", "real_time_factor", "real_time_update_rate", "update_rate"),
            *("ode", "bullet", "dart", "simbody", "solver", "type", "solver_type", "dt", "iters"),
            *("min_step_size", "precon_iters", "sor", "island_threads", "friction_model"),
            *("thread_position_correction", "use_dynamic_moi_rescaling", "collision_detector"),
            *("constraints", "cfm", "erp", "contact_max_correcting_vel", "contact_surface_layer"),
            *("split_impulse", "split_impulse_penetration_threshold"),
            # Simbody's own model of contact
            *("accuracy", "max_transient_velocity", "contact", "stiffness", "static_friction"),
            *("dynamic_friction", "viscous_friction", "plastic_coef_restitution"),
            *("plastic_impact_velocity", "override_impact_capture_velocity"),
            "override_stiction_transition_velocity",
            # A joint's constraints. Its motor and its bounce are no tuning.
            *("must_be_loop_joint", "provide_feedback", "cfm_damping", "implicit_spring_damper"),
            *("fudge_factor", "limit", "suspension"),
        )
    ),
}
_HARMLESS_ATTRIBUTES = re.compile(r"name|version|optimization|xml.*|xsi:.*")
# Gazebo's systems that run a world and its sensors, and ask for nothing unless they hold it.
_WORLD_SYSTEMS = re.compile(
    r"(gz-sim|ignition-gazebo)-(physics|user-commands|scene-broadcaster|sensors|contact|imu|navsat"
    r"|magnetometer|altimeter|air-pressure|air-speed|forcetorque|logical-camera)-system"
)
# What is harmless while it is zero or false, or has the format's default.
_OFF_BY_DEFAULT = frozenset(
    (
        *("self_collide", "selfCollide", "kinematic", "enable_wind", "must_be_base_link"),
        *("turnGravityOff", "linear", "angular", "dampingFactor", "initial_position"),
        *("restitution_coefficient", "slip1", "slip2", "fdir1", "velocity", "acceleration"),
        *("spring_reference", "spring_stiffness", "springReference", "springStiffness"),
        *("use_units_gauss", "use_earth_frame_ned", "disable_on_drained_battery"),
        *("max_force", "bounce"),
    )
)
_DEFAULTS = {
    "gravity": [1],
    "mu2": [1],
    "scale": [1, 1, 1],
    "lighting": [1],
    "emissive": [0, 0, 0, 1],
    "collide_without_contact_bitmask": [1],
    "poissons_ratio": [0.3],
    "elastic_modulus": [-1],
    "density": [1000],
}
# What says nothing while it is empty. Any other empty element may be a switch, as <sky> is.
_MAY_BE_EMPTY = frozenset(
    (
        *("surface", "contact", "friction", "bounce", "ode", "velocity_decay", "dynamics", "limit"),
        *("material", "script", "pbr", "metal", "uri", "pose", "origin", "inertial", "gazebo"),
        *("visual", "collision", "geometry", "noise", "wind", "scene", "state"),
    )
)
_READ_WHOLE = ("plugin", "sensor", "actor")  # others read inside these, and account for them
_MAX_LINES = 3


def unread_in(roots: Iterable[Element]) -> tuple[str, ...]:
    """Describe what was left unread inside `roots`, and where, in one line for each file."""
    files: dict[Path, dict[str, set[int]]] = {}
    for root in dict.fromkeys(roots):
        for label, element in _unread(root):
            files.setdefault(element.file, {}).setdefault(label, set()).add(element.line)
    return tuple(
        f"{file}: not read: "
        + ", ".join(f"{label} ({listed_lines(lines)})" for label, lines in labels.items())
        for file, labels in files.items()
    )


def remarks_in(roots: Iterable[Element]) -> list[str]:
    """Describe the numbers that were not written plainly, in one line for each file."""
    files: dict[Path, list[Element]] = {}
    for root in dict.fromkeys(roots):
        for element in root.walk():
            if element.usage.remark:
                files.setdefault(element.file, []).append(element)
    remarks = []
    for first, *others in files.values():
        remarks.append(first.note(first.usage.remark))
        lines = {other.line for other in others} - {first.line}
        if lines:
            remarks[-1] += f"; likewise at {listed_lines(lines)}"
    return remarks


def listed_lines(numbers: set[int]) -> str:
    """Word some line numbers for a message, such as `lines 3, 8, 9 and 2 more`."""
    listed = ", ".join(map(str, sorted(numbers)[:_MAX_LINES]))
    if len(numbers) > _MAX_LINES:
        return f"lines {listed} and {len(numbers) - _MAX_LINES} more"
    if len(numbers) > 1:
        return f"lines {listed}"
    return f"line {listed}"


def _unread(element: Element) -> Iterator[tuple[str, Element]]:
    for name, value in element.attributes.items():
        is_read = name in element.usage.attributes or _HARMLESS_ATTRIBUTES.fullmatch(name)
        if value.strip() and not is_read:
            yield f"{element.tag}/@{name}", element
    yield from _unread_children(element)


def _unread_children(element: Element) -> Iterator[tuple[str, Element]]:
    for child in element.children:
        if child.tag in _HARMLESS_INSIDE:
            child.accept_among(_HARMLESS_INSIDE[child.tag])
        if child.usage.whole or _is_harmless(child, element):
            continue
        if _is_world_system(child):
            yield from _unread_children(child)
        elif child.tag in _READ_WHOLE:
            name = child.attributes.get("name") or child.attributes.get("filename", "")
            yield f"{child.tag} '{name}'", child
        elif child.usage.found:
            yield from _unread(child)
        elif _has_effect(child, element):
            yield f"{element.tag}/{child.tag}", child


def _is_world_system(element: Element) -> bool:
    library = element.attributes.get("filename", "")
    return element.tag == "plugin" and bool(_WORLD_SYSTEMS.search(library))


def _is_harmless(element: Element, parent: Element) -> bool:
    return element.tag in _HARMLESS or f"{parent.tag}/{element.tag}" in _HARMLESS


def _has_effect(element: Element, parent: Element) -> bool:
    """Whether an element would change anything in Gazebo.

    Gazebo saves files with every default spelt out, and those change nothing.
    """
    if _is_harmless(element, parent):
        return False
    if any(value for name, value in element.attributes.items() if name != "value"):
        return True
    if element.children:
        return any(_has_effect(child, element) for child in element.children)
    text = (element.text.strip() or element.attributes.get("value", "")).lower()
    if text == "__default__":
        return False
    if not text:
        return not any(
            element.tag in known for known in (_MAY_BE_EMPTY, _OFF_BY_DEFAULT, _DEFAULTS)
        )
    values = plain_numbers(text.replace("true", "1").replace("false", "0"))
    if element.tag in _OFF_BY_DEFAULT:
        return not values or any(values)
    return values != _DEFAULTS.get(element.tag)
