"""A figure of two bones as COLLADA and as glTF, whose poses have a closed form.

It is a post of 0.2 × 0.2 m. In a round of 2 s its hip, 1 m up, travels 1 m along x. The part below
the hip is its leg, which slides ahead of the hip by 0.4 m in the first second and back in the next.
"""

import base64
import json

import numpy as np
import trimesh

_LEG, _TRUNK = (trimesh.creation.box(bounds=[(-0.1, -0.1, z), (0.1, 0.1, z + 1)]) for z in (0, 1))
VERTICES = np.vstack((_LEG.vertices, _TRUNK.vertices))
TRIANGLES = np.vstack((_LEG.faces, _TRUNK.faces + 8))
BONES = [1] * 8 + [0] * 8
TIMES = [0, 1, 2]
SHIFTS = {"hip": [(0, 0, 1), (0.5, 0, 1), (1, 0, 1)], "leg": [(0, 0, 0), (0.4, 0, 0), (0, 0, 0)]}


def leg_ahead(phase):
    """How far the leg is ahead of the hip after so many rounds, m."""
    return 0.4 * (1 - np.abs(2 * (np.asarray(phase) % 1) - 1))


def _matrix(shift):
    return trimesh.transformations.translation_matrix(shift)


def _source(name, values, stride, param, kind="float"):
    words = np.ravel(values)
    tag = "Name_array" if kind == "name" else "float_array"
    params = "".join(f'<param name="{each}" type="{kind}"/>' for each in param.split())
    return f"""<source id="{name}">
      <{tag} id="{name}-a" count="{len(words)}">{" ".join(map(str, words))}</{tag}>
      <technique_common><accessor source="#{name}-a" count="{len(words) // stride}"
        stride="{stride}">{params}</accessor></technique_common></source>"""


def collada():
    animations = "".join(
        f"""<animation id="{bone}-move">{_source(f"{bone}-t", TIMES, 1, "TIME")}
        {_source(f"{bone}-m", [_matrix(s) for s in shifts], 16, "TRANSFORM", "float4x4")}
        <sampler id="{bone}-s"><input semantic="INPUT" source="#{bone}-t"/>
          <input semantic="OUTPUT" source="#{bone}-m"/></sampler>
        <channel source="#{bone}-s" target="{bone}/transform"/></animation>"""
        for bone, shifts in SHIFTS.items()
    )
    hip, leg = (" ".join(map(str, _matrix(shifts[0]).ravel())) for shifts in SHIFTS.values())
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
  <asset><unit name="meter" meter="1"/><up_axis>Z_UP</up_axis></asset>
  <library_geometries><geometry id="post"><mesh>{_source("p", VERTICES, 3, "X Y Z")}
    <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
    <triangles count="{len(TRIANGLES)}"><input semantic="VERTEX" source="#v" offset="0"/>
      <p>{" ".join(map(str, TRIANGLES.ravel()))}</p></triangles>
  </mesh></geometry></library_geometries>
  <library_controllers><controller id="skin"><skin source="#post">
    {_source("names", ["hip", "leg"], 1, "JOINT", "name")}{_source("w", [1], 1, "WEIGHT")}
    {_source("binds", [_matrix((0, 0, -1))] * 2, 16, "TRANSFORM", "float4x4")}
    <joints><input semantic="JOINT" source="#names"/>
      <input semantic="INV_BIND_MATRIX" source="#binds"/></joints>
    <vertex_weights count="16"><input semantic="JOINT" source="#names" offset="0"/>
      <input semantic="WEIGHT" source="#w" offset="1"/>
      <vcount>{"1 " * 16}</vcount><v>{" ".join(f"{bone} 0" for bone in BONES)}</v></vertex_weights>
  </skin></controller></library_controllers>
  <library_animations>{animations}</library_animations>
  <library_visual_scenes><visual_scene id="scene">
    <node id="hip" name="hip" sid="hip" type="JOINT"><matrix sid="transform">{hip}</matrix>
      <node id="leg" name="leg" sid="leg" type="JOINT"><matrix sid="transform">{leg}</matrix></node>
    </node>
    <node id="body"><instance_controller url="#skin"><skeleton>#hip</skeleton>
      </instance_controller></node>
  </visual_scene></library_visual_scenes>
  <scene><instance_visual_scene url="#scene"/></scene>
</COLLADA>
"""


def gltf():
    """With z up, as Gazebo takes a glTF file's axes."""
    data, views, accessors = bytearray(), [], []

    def add(values, kind, dtype="f4"):
        array = np.array(values, dtype)
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": array.nbytes})
        data.extend(array.tobytes())
        component = {"f4": 5126, "u2": 5123}[dtype]
        accessors.append(
            {"bufferView": len(views) - 1, "componentType": component, "count": len(array)}
            | {"type": kind, "min": np.ravel(array.min(0)).tolist()}
            | {"max": np.ravel(array.max(0)).tolist()}
        )
        return len(accessors) - 1

    attributes = {
        "POSITION": add(VERTICES, "VEC3"),
        "JOINTS_0": add([(bone, 0, 0, 0) for bone in BONES], "VEC4", "u2"),
        "WEIGHTS_0": add([(1, 0, 0, 0)] * 16, "VEC4"),
    }
    primitive = {"attributes": attributes, "indices": add(TRIANGLES.ravel(), "SCALAR", "u2")}
    skin = {"joints": [0, 1], "inverseBindMatrices": add([_matrix((0, 0, -1)).T] * 2, "MAT4")}
    times = add(TIMES, "SCALAR")
    walk = {
        "name": "walk",
        "samplers": [{"input": times, "output": add(each, "VEC3")} for each in SHIFTS.values()],
        "channels": [{"sampler": n, "target": {"node": n, "path": "translation"}} for n in (0, 1)],
    }
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    nodes = [{"name": "hip", "translation": [0, 0, 1], "children": [1]}, {"name": "leg"}]
    return json.dumps(
        {
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": [{"nodes": [0, 2]}],
            "nodes": [*nodes, {"mesh": 0, "skin": 0}],
            "meshes": [{"primitives": [primitive]}],
            "skins": [skin],
            "animations": [walk],
            "accessors": accessors,
            "bufferViews": views,
            "buffers": [{"byteLength": len(data), "uri": uri}],
        },
        indent=1,
    )


def write_figure(folder, suffix):
    (folder / f"figure.{suffix}").write_text({"dae": collada, "gltf": gltf}[suffix]())
    return f"figure.{suffix}"
