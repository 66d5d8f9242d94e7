"""Entities that name one file share what was read from it."""

from scenarios import ROOT, drive

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.contacts.shapes import contact_shapes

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


CART = """<sdf version="1.9" xmlns:xacro="http://www.ros.org/wiki/xacro"><model name="cart">
  <link name="base"><collision name="c"><geometry><sphere><radius>${1 / 4}</radius></sphere>
    </geometry></collision>
    <sensor name="imu" type="imu"><update_rate>100</update_rate><odd>1</odd></sensor>
</link></model></sdf>"""


def test_a_fleet_shares_colliders_but_not_names_frames_warnings_or_errors(bench):
    (bench.folder / "cart.sdf.xacro").write_text(CART)
    cart = {"sdf": "cart.sdf.xacro", "import_sensors": True, "motion": drive()}
    fleet = {name: cart | {"pose": {"xyz": [x, 0, 0.25]}} for name, x in (("a", 0), ("b", 2))}
    scenario = compile_scenario(bench.write(fleet), threads=1)
    colliders = {name: [] for name in fleet}
    for shape in contact_shapes(scenario.model):
        colliders[shape.link.entity].append(shape.collider)
    assert colliders["a"] and colliders["a"] == colliders["b"]
    for name in fleet:
        assert scenario.sensors[f"{name}_imu"].frame.startswith(f"{name}/")
        (warning,) = (
            each for each in scenario.warnings if each.key[1:] == (name, "import_sensors")
        )
        assert "left out odd" in warning.cause
    error = bench.error(fleet, {"b_imu": {"rate": -1}})
    assert "sensors.b_imu.rate" in error and "a_imu" not in error
