"""Entities that name one file share what was read from it."""

from scenarios import ROOT

from bm_sensors.scenario.compiler import compile_scenario

XACRO = """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="radius" default="1"/>
  <link name="base"><visual><geometry><sphere radius="$(arg radius)"/></geometry></visual></link>
</robot>"""


def geometries(bench, **entities):
    model = compile_scenario(bench.write(entities), threads=1).model
    return [model.entities[name].root.link.visuals[0].geometry for name in entities]


def test_robots_share_a_file_unless_their_arguments_differ(bench):
    (bench.folder / "ball.urdf.xacro").write_text(XACRO)
    ball = {"urdf": "ball.urdf.xacro"}
    first, second, large = geometries(bench, a=ball, b=ball, c=ball | {"xacro_args": {"radius": 2}})
    assert first is second
    assert (first.radius, large.radius) == (1, 2)


def test_shapes_share_a_mesh_unless_their_scales_differ(bench):
    room = {"mesh": str(ROOT / "test" / "room.obj")}
    first, second, large = geometries(
        bench, a={"shape": room}, b={"shape": room}, c={"shape": room | {"scale": 2}}
    )
    assert first is second
    assert (large.vertices == 2 * first.vertices).all()
