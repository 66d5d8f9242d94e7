"""Which columns of a table hold a trajectory's time, position and orientation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.formats.tables.columns import (
    Column,
    VectorColumns,
    bare_stem,
    choose,
    column_names,
    find_clock,
    is_px4,
    named_columns,
    parse_name,
    vectors,
)
from bm_sensors.formats.tables.header import NUMBER, split
from bm_sensors.formats.tables.reader import Table

_CLOCK, _POSITION = ("time", "nanosec"), ("x", "y", "z")
_QUATERNION = ("qx", "qy", "qz", "qw")
_EULER = ("roll", "pitch", "yaw")
_ROTATION_VECTOR = ("rx", "ry", "rz")
_ROLES = (*_CLOCK, *_POSITION, *_QUATERNION, *_EULER, *_ROTATION_VECTOR)

# Stems, such as "pose position", EuRoC's "p rs r" and the "t" of TUM's `tx`.
_IS_POSITION = re.compile(
    r"|[pt]|p( [a-z]{1,2})+|gt|(.* )?(pose|pos|position|trans|translation|location|xyz)( .*)?"
)
_IS_QUATERNION = re.compile(
    r"|r|q( [a-z]{1,2})*|(.* )?(q|quat|quaternion|ori|orient|orientation|rot|rotation|att|attitude)"
    r"( .*)?"
)
_IS_SOMETHING_ELSE = re.compile(
    r"\b(target|goal|ref|reference|setpoint|sp|des|desired|cmd|command|err|error|delta|offset|"
    r"cov|covariance|var|variance|std|stddev|sigma|twist|vel|velocity|rate|dot|acc|marker|"
    r"noise|bias|drift)\b|^(p )?v$"
)
_IS_GEODETIC = re.compile(r"\b(lat|latitude|lon|lng|longitude)\b")
# `ros2 topic echo --csv` by the row's width: PoseStamped, TransformStamped,
# PoseWithCovarianceStamped and Odometry. Each has the column at which its position starts.
_ECHOED = {10: 3, 11: 4, 46: 3, 89: 4}


@dataclass(frozen=True)
class PoseColumns:
    """Where a table has its poses. The layouts other than `named` follow one program's rules."""

    layout: str  # tum, euroc, kitti, px4, motive, vicon, ned or named
    clock: list[Column]  # none, the time, or seconds and nanoseconds
    position: list[Column]  # x, y and perhaps z; none in KITTI's matrix
    kind: str  # of the orientation: quaternion, euler, rotation_vector, matrix or none
    orientation: list[Column]  # x, y, z and w; roll, pitch and yaw, or only yaw; x, y and z


def pose_columns(table: Table, layout: str | None, given: Mapping[str, str | int]) -> PoseColumns:
    """Find the columns of a table's poses.

    A `layout` decides, or else the `given` columns and the header, or else the shape of a row.
    """
    columns = named_columns(table)
    if layout:
        return _by_layout(table, columns, layout)
    layout = _writing_program(table)
    if layout == "motive":
        columns = _motive_columns(table, columns)
    chosen = _chosen(columns, given)
    groups = vectors(columns)
    if not chosen and table.header.names_uncertain and not _names_anything(columns, groups):
        return _by_row_shape(table, columns)
    if not chosen and table.header.width in (12, 13) and _names_matrix(columns):
        return _by_layout(table, columns, "kitti")

    position = _group(chosen, _POSITION, optional=("z",)) or _position(table, columns, groups)
    clock = _group(chosen, _CLOCK, optional=("nanosec",))
    clock = clock or find_clock(table, columns, position[0], "columns: {time: NAME}")
    others = [column for column in columns if column not in (*clock, *position)]
    kind, orientation = _chosen_orientation(chosen) or _orientation(table, others, groups)
    if len(position) == 2 and len(orientation) > 1 and "x" not in chosen:
        raise table.error(f"there is no z beside {column_names(position)}; give columns")
    unused = [column for column in others if column not in orientation]
    if not clock and (layout == "vicon" or _starts_with_seconds(table, unused)):
        clock = columns[:1]
    if layout == "named" and "ned" in position[0].words:
        layout = "ned"
    if layout == "named":
        layout = {"t": "tum", "p rs r": "euroc"}.get(position[0].stem, layout)
    return PoseColumns(layout, clock, position, kind, orientation)


def motive_setting(table: Table, name: str) -> str:
    """Read a value from a Motive export's first line, which alternates names and values."""
    cells = split(table.header.preamble[0], table.header.delimiter)
    return dict(zip(cells[::2], cells[1::2], strict=False)).get(name, "")


def _names_anything(columns: list[Column], groups: list[VectorColumns]) -> bool:
    """Whether the line above the rows is a header, and not a title or a remark."""
    geodetic = any(_IS_GEODETIC.search(column.stem) for column in columns)
    return geodetic or any(len(group) > 1 for group in groups)


def _starts_with_seconds(table: Table, unused: list[Column]) -> bool:
    """Whether the only column beside the pose is the first, and has a fraction as no count does."""
    first_alone = [column.index for column in unused] == [0] and bool(unused[0].name)
    return first_alone and re.fullmatch(r"\d+[.,]\d+", table.header.first_row[0]) is not None


def _writing_program(table: Table) -> str:
    if "".join(table.header.preamble[:1]).lstrip('"').startswith("Format Version"):
        return "motive"
    if table.header.names[:2] == ("Frame", "Sub Frame"):
        return "vicon"
    if is_px4(table):
        return "px4"
    return "named"


def _motive_columns(table: Table, columns: list[Column]) -> list[Column]:
    """Motive stacks a column's type, its object's name and "Position" or "Rotation" above "X"."""
    rows = [split(line, table.header.delimiter) for line in table.header.preamble[1:]]
    rows = [[*row, *[""] * len(columns)] for row in rows]
    if len(rows) < 4:
        raise table.error("this Motive export lacks its header rows; export it with them")
    types, names = rows[:2]
    renamed = [parse_name(index, rows[-1][index]) for index in range(2)]
    for index in range(2, len(columns)):
        quantity, axis = rows[-2][index], rows[-1][index]
        words = (quantity.lower(),) if types[index] == "Rigid Body" else ("marker",)
        name = f"{names[index]} {quantity} {axis}".strip()
        renamed.append(Column(index, name, words, axis.lower(), ""))
    return renamed


def _by_layout(table: Table, columns: list[Column], layout: str) -> PoseColumns:
    width = len(columns)
    if width < 8 or (layout == "kitti" and width not in (12, 13)):
        raise table.error(
            f"has {width} values a row, where TUM has 8, EuRoC 8 or more and KITTI 12"
        )
    if table.header.names_uncertain and not _names_anything(columns, vectors(columns)):
        columns = [parse_name(column.index, "") for column in columns]  # it was only prose
    if layout == "kitti":
        return PoseColumns(layout, columns[: width - 12], [], "matrix", columns[width - 12 :])
    quaternion = columns[4:8] if layout == "tum" else [*columns[5:8], columns[4]]
    return PoseColumns(layout, columns[:1], columns[1:4], "quaternion", quaternion)


def _by_row_shape(table: Table, columns: list[Column]) -> PoseColumns:
    """The layouts that a row's shape gives away."""
    header = table.header
    width = len(columns)
    if width in _ECHOED and not NUMBER.fullmatch(header.first_row[2]):
        pose = columns[_ECHOED[width] :]
        return PoseColumns("named", columns[:2], pose[:3], "quaternion", pose[3:7])
    if width < 8 or width in (12, 13):
        return _by_layout(table, columns, "kitti")
    comments = re.sub(r"[\W_]", "", " ".join(header.preamble).lower())
    if re.search(r"q?wq?xq?yq?z|scalarfirst", comments):
        return _by_layout(table, columns, "euroc")
    nanoseconds = header.first_row[0].isdecimal() and len(header.first_row[0]) > 10
    if "qxqyqzqw" in comments or "xyzw" in comments or (width == 8 and not nanoseconds):
        return _by_layout(table, columns, "tum")
    if width == 17 and nanoseconds:
        return _by_layout(table, columns, "euroc")
    raise table.error(
        "no header names the columns, so the quaternion may have w first or last; "
        "give format: euroc (w first), format: tum (w last) or columns"
    )


def _names_matrix(columns: list[Column]) -> bool:
    """Whether the names are those of a 3 × 4 matrix by rows, such as r11, r12, r13, tx..."""
    cells = [re.findall(r"\d", column.name) for column in columns[-12:]]
    if not all(len(cells[index]) == 2 for index in (0, 1, 4)):
        return False
    return cells[0][0] == cells[1][0] and cells[0][1] == cells[4][1] and len(cells[3]) != 1


def _chosen(columns: list[Column], given: Mapping[str, str | int]) -> dict[str, Column]:
    chosen: dict[str, Column] = {}
    for role, choice in given.items():
        if role not in _ROLES:
            raise setting_error(unknown("key", role, _ROLES), "columns", role)
        try:
            column = choose(columns, choice)
        except ValueError as error:
            raise setting_error(str(error), "columns", role) from None
        if column in chosen.values():
            raise setting_error("this column is given twice", "columns", role)
        chosen[role] = column
    return chosen


def _group(
    chosen: dict[str, Column], roles: tuple[str, ...], optional: tuple[str, ...] = ()
) -> list[Column]:
    """The chosen columns of one group, which is given whole or not at all."""
    given = [role for role in roles if role in chosen]
    missing = [role for role in roles if role not in chosen]
    if given and missing and tuple(missing) != optional:
        raise setting_error(f"{given[0]} needs {', '.join(missing)} as well", "columns")
    return [chosen[role] for role in given]


def _chosen_orientation(chosen: dict[str, Column]) -> tuple[str, list[Column]] | None:
    kinds = {
        "quaternion": _group(chosen, _QUATERNION),
        "euler": _group(chosen, _EULER, optional=("roll", "pitch")),
        "rotation_vector": _group(chosen, _ROTATION_VECTOR),
    }
    given = [(kind, columns) for kind, columns in kinds.items() if columns]
    if len(given) > 1:
        raise setting_error("give the orientation in one way only", "columns")
    if not given:
        return None
    return given[0]


def _position(table: Table, columns: list[Column], groups: list[VectorColumns]) -> list[Column]:
    shapes = ({"x", "y", "z"}, {"x", "y"}, {"0", "1", "2"})
    found = [group for group in _matching(groups, _IS_POSITION) if set(group) in shapes]
    if not found:  # a body's name may stand before both, as in robot_x and robot_qx
        bodies = {_stem(g).removesuffix(" q") for g in _matching(groups, _IS_QUATERNION)} - {
            "q",
            "r",
        }
        found = [group for group in groups if _stem(group) in bodies and set(group) == shapes[0]]
    example = "columns: {x: NAME, y: NAME, z: NAME}"
    if not found and any(_IS_GEODETIC.search(column.stem) for column in columns):
        cause = "its positions are latitudes and longitudes; convert them to metres east, north"
        raise table.error(f"{cause} and up, or give {example}")
    vector = _the_only_one(table, columns, found, "position", example)
    return [vector[axis] for axis in sorted(vector)]


def _orientation(
    table: Table, columns: list[Column], groups: list[VectorColumns]
) -> tuple[str, list[Column]]:
    """The orientation's kind and columns, among those that are neither time nor position."""
    if all(_is_no_orientation(column) for column in columns):
        return "none", []
    called = _matching(groups, _IS_QUATERNION)
    found = [group for group in called if len(group) == 4]
    example = "columns: {qx: NAME, qy: NAME, qz: NAME, qw: NAME}"
    if not found and (angles := _euler_angles(table, columns)):
        return "euler", angles
    triples = [list(group.values()) for group in called if len(group) == 3 and _stem(group)]
    if not found and triples:
        raise table.error(
            f"{column_names(triples[0])} may be Euler angles or a rotation vector; give columns: "
            "{roll: NAME, pitch: NAME, yaw: NAME} or {rx: NAME, ry: NAME, rz: NAME}"
        )
    if not found:
        raise table.error(
            f"no columns are named as the orientation among {column_names(columns)}; "
            f"give {example} or {{yaw: NAME}}, "
            "or format, or remove them if the body does not turn"
        )
    vector = _the_only_one(table, columns, found, "orientation", example)
    if set(vector) == set("xyzw"):
        return "quaternion", [vector[axis] for axis in "xyzw"]
    if set(vector) == set("0123") and _stem(vector).split()[-1:] == ["q"]:
        return "quaternion", [vector[axis] for axis in "1230"]  # q0 is the scalar by convention
    raise table.error(
        f"{column_names(list(vector.values()))} may have w first or last; give {example}"
    )


def _is_no_orientation(column: Column) -> bool:
    """Whether a column plainly holds something else, such as a row's number or a velocity."""
    counts = column.index == 0 and column.stem in ("", "unnamed", "index", "frame")
    may_turn = column.axis == "w" or {"q", "yaw", "theta", "heading"} & set(column.words)
    return counts or (_IS_SOMETHING_ELSE.search(column.stem) is not None and not may_turn)


def _euler_angles(table: Table, columns: list[Column]) -> list[Column]:
    """Roll, pitch and yaw, or the yaw of a path in a plane, if each is named once."""
    usable = [column for column in columns if not _IS_SOMETHING_ELSE.search(column.stem)]

    def called(*names: str) -> list[Column]:
        return [column for column in usable if bare_stem(column).rpartition(" ")[2] in names]

    tilts = called("roll") + called("pitch")
    yaws = called("yaw")
    if not (yaws or tilts or called("phi", "psi")):
        yaws = called("theta")
    if is_px4(table):
        yaws = [replace(c, unit="rad") for c in usable if c.name in ("yaw", "heading")]
    complete = len(yaws) == 1 and (not tilts or (len(tilts) == 2 and len(called("roll")) == 1))
    if not complete:
        return []
    return tilts + yaws


def _stem(vector: VectorColumns) -> str:
    return bare_stem(next(iter(vector.values())))


def _matching(groups: list[VectorColumns], pattern: re.Pattern[str]) -> list[VectorColumns]:
    return [
        g for g in groups if pattern.fullmatch(_stem(g)) and not _IS_SOMETHING_ELSE.search(_stem(g))
    ]


def _the_only_one(
    table: Table, columns: list[Column], found: list[VectorColumns], what: str, example: str
) -> VectorColumns:
    if not found:
        cause = f"no columns are named as the {what} among {column_names(columns)}"
        raise table.error(f"{cause}; give {example}, or format")
    if len(found) > 1:
        firsts = column_names([next(iter(vector.values())) for vector in found])
        raise table.error(f"several sets of columns may be the {what}: {firsts}; give {example}")
    return found[0]
