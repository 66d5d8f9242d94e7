"""MuJoCo's geoms as shapes, with their meshes, colours and textures.

A geom is seen if MuJoCo's viewer shows it by default: in groups 0 to 2, and not fully transparent.
It collides if it has a `contype` or `conaffinity`, or is in a contact pair. As in MuJoCo, a mesh
collides as its convex hull.
"""

from __future__ import annotations

import io
from dataclasses import replace
from functools import cache

import numpy as np
from mujoco import mjtGeom, mjtTexture, mjtTextureRole

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.frames import Pose
from bm_sensors.formats.description import MeshFile
from bm_sensors.formats.mjcf.compiling import CompiledMjcf, pose_of
from bm_sensors.geometry.appearance import (
    Material,
    MaterialMesh,
    PaintedPlane,
    Texture,
    material_mesh,
    parse_color,
)
from bm_sensors.geometry.heightmap import Heightmap, PaintedHeightmap, grid_triangles
from bm_sensors.geometry.primitives import capsule, ellipsoid, triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Shape, Sphere

_SHOWN_GROUPS = 3
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)  # any other takes the place of the material's
_ENDLESS = 500.0  # m, the half size at which a plane without bounds is seen


class Geoms:
    """Makes the shapes of a model's geoms. Those with one mesh and one texture share them."""

    def __init__(self, compiled: CompiledMjcf) -> None:
        self.mesh_files: dict[Mesh, MeshFile] = {}
        self._compiled = compiled
        self._model = model = compiled.model
        self._paired = {*model.pair_geom1.tolist(), *model.pair_geom2.tolist()}
        self._mesh = cache(self._make_mesh)
        self.visual = cache(self._make_visual)
        self._hull = cache(self._make_hull)
        self._primitive = cache(_primitive)
        self._texture = cache(self._make_texture)
        self._mean_color = cache(lambda texture: self._pixels(texture).mean((0, 1)) / 255)

    def _make_visual(self, geom: int) -> Shape | None:
        """A geom as it is seen, or None if it is not."""
        model = self._model
        material, rgba = int(model.geom_matid[geom]), model.geom_rgba[geom].astype(float)
        if material >= 0 and tuple(rgba) == _DEFAULT_RGBA:
            rgba = model.mat_rgba[material].astype(float)
        if model.geom_group[geom] >= _SHOWN_GROUPS or rgba[3] <= 0 or self._is_missing(geom):
            return None
        shape = self._shape(geom, solid=False)
        color = rgba[:3].clip(0, 1)
        texture = self._texture_of(material)
        if texture >= 0:
            tint, color = parse_color(color), color * self._mean_color(texture)
            if model.tex_type[texture] == mjtTexture.mjTEXTURE_2D:
                look = Material(texture=self._texture(texture), tint=tint)
                shape = replace(shape, geometry=self._textured(geom, shape.geometry, look))
        red, green, blue = color.tolist()
        return replace(shape, color=(red, green, blue), transparency=max(1 - float(rgba[3]), 0))

    def collision(self, geom: int) -> Shape | None:
        """Return a geom as it collides, or None if it does not."""
        model = self._model
        collides = model.geom_contype[geom] or model.geom_conaffinity[geom] or geom in self._paired
        if not collides or self._is_missing(geom):
            return None
        seen = self.visual(geom)
        is_terrain = seen and isinstance(seen.geometry, Heightmap)
        shape = seen if seen and is_terrain else self._shape(geom, solid=True)
        return replace(shape, friction=float(model.geom_friction[geom, 0]))

    def _has_mesh(self, geom: int) -> bool:
        return self._model.geom_type[geom] in (mjtGeom.mjGEOM_MESH.value, mjtGeom.mjGEOM_SDF.value)

    def _is_missing(self, geom: int) -> bool:
        model = self._model
        missing = self._compiled.missing_meshes
        return self._has_mesh(geom) and model.mesh(model.geom_dataid[geom]).name in missing

    def _shape(self, geom: int, solid: bool) -> Shape:
        model = self._model
        kind, data = mjtGeom(model.geom_type[geom]), int(model.geom_dataid[geom])
        pose = pose_of(model.geom_pos[geom], model.geom_quat[geom])
        geometry: Geometry
        if kind == mjtGeom.mjGEOM_MESH and solid and model.mesh_graphadr[data] >= 0:
            geometry = self._hull(data)
        elif self._has_mesh(geom):
            geometry, pose = self._mesh(data), pose @ self._centring(data).inverse()
        elif kind == mjtGeom.mjGEOM_HFIELD:
            geometry = self._terrain(data)
        else:
            geometry = self._primitive(kind, *model.geom_size[geom].tolist())
        return Shape(model.geom(geom).name, geometry, pose)

    def _centring(self, mesh: int) -> Pose:
        """The compiler moves a mesh to its axes of inertia. This is their pose in its file."""
        return pose_of(self._model.mesh_pos[mesh], self._model.mesh_quat[mesh])

    def _vertices(self, mesh: int) -> Floats:
        first, count = self._model.mesh_vertadr[mesh], self._model.mesh_vertnum[mesh]
        vertices: Floats = self._model.mesh_vert[first : first + count].astype(float)
        return vertices

    def _make_mesh(self, index: int) -> Mesh:
        model, centring = self._model, self._centring(index)
        first = model.mesh_faceadr[index]
        faces = slice(first, first + model.mesh_facenum[index])
        normals = model.mesh_normal[model.mesh_normaladr[index] + model.mesh_facenormal[faces]]
        uv = None
        if model.mesh_texcoordadr[index] >= 0:
            corners = model.mesh_texcoordadr[index] + model.mesh_facetexcoord[faces]
            uv = model.mesh_texcoord[corners] * (1, -1) + (0, 1)  # MuJoCo counts from the top
        mesh = material_mesh(
            centring.apply(self._vertices(index)),
            model.mesh_face[faces].copy(),
            normals=normals @ centring.rotation.T.astype(np.float32),
            uv=uv,
        )
        file = self._compiled.mesh_files.get(model.mesh(index).name)
        if file and file.suffix.lower() in (".stl", ".obj"):
            x, y, z = model.mesh_scale[index].tolist()
            self.mesh_files[mesh] = MeshFile(str(file), file, (x, y, z))
        return mesh

    def _make_hull(self, index: int) -> Mesh:
        """A graph holds two counts, two rows for the vertices, the edges, and then the faces."""
        graph = self._model.mesh_graph[self._model.mesh_graphadr[index] :]
        vertices, faces = graph[:2].tolist()
        first = 2 + 3 * vertices + 3 * faces
        used, triangles = np.unique(graph[first : first + 3 * faces], return_inverse=True)
        return Mesh(self._vertices(index)[used], triangles.reshape(-1, 3))

    def _terrain(self, index: int) -> Heightmap:
        field = self._model.hfield(index)
        rows, columns = field.data.shape
        half_x, half_y, height, _ = field.size.tolist()
        x, y = np.meshgrid(
            np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows)
        )
        vertices = np.stack((x, y, field.data * height), -1).reshape(-1, 3)
        return Heightmap(vertices, grid_triangles(rows, columns), grid=(rows, columns))

    def _texture_of(self, material: int) -> int:
        if material < 0:
            return -1
        roles = [int(mjtTextureRole.mjTEXROLE_RGB), int(mjtTextureRole.mjTEXROLE_RGBA)]
        return int(self._model.mat_texid[material, roles].max())

    def _pixels(self, texture: int) -> Array:
        model = self._model
        shape = (model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture])
        first = model.tex_adr[texture]
        pixels = model.tex_data[first : first + np.prod(shape, dtype=int)].reshape(shape)
        rgb: Array = pixels[..., :3] if shape[2] >= 3 else pixels[..., :1].repeat(3, 2)
        return rgb

    def _make_texture(self, texture: int) -> Texture:
        from PIL import Image

        image = io.BytesIO()
        Image.fromarray(self._pixels(texture)).save(image, "BMP")  # which costs no time to pack
        return Texture(self._compiled.path, image.getvalue())

    def _textured(self, geom: int, geometry: Geometry, look: Material) -> Mesh:
        """Without coordinates of its own, a geom has the texture projected along its z axis."""
        model, mesh = self._model, triangulate(geometry)
        if isinstance(mesh, Heightmap):
            mesh = PaintedHeightmap(mesh.vertices, mesh.triangles, grid=mesh.grid)
        elif isinstance(mesh, Plane):
            mesh = PaintedPlane(mesh.vertices, mesh.triangles)
        elif not isinstance(mesh, MaterialMesh):
            mesh = MaterialMesh(mesh.vertices, mesh.triangles)
        uv = mesh.uv
        if uv is None:
            material = model.geom_matid[geom]
            scale = model.mat_texrepeat[material] / 2
            half_size = model.geom_size[geom, :2]
            if not model.mat_texuniform[material]:
                scale = scale / np.where(half_size > 0, half_size, 1)
            points = mesh.vertices
            if self._has_mesh(geom):
                points = self._vertices(model.geom_dataid[geom])
            uv = (points[:, :2] * scale + 0.5).astype(np.float32)[mesh.triangles]
        textured = replace(mesh, materials=(look,), uv=uv)
        if mesh in self.mesh_files:
            self.mesh_files[textured] = self.mesh_files[mesh]
        return textured


def _primitive(kind: mjtGeom, x: float, y: float, z: float) -> Geometry:
    """MuJoCo's three sizes are radii and half lengths."""
    if kind == mjtGeom.mjGEOM_PLANE:
        corners = np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
        half_size = (x or _ENDLESS, y or _ENDLESS, 0)
        return Plane(corners * half_size, np.array([(0, 1, 2), (0, 2, 3)]))
    if kind == mjtGeom.mjGEOM_SPHERE:
        return Sphere(x)
    if kind == mjtGeom.mjGEOM_CAPSULE:
        return capsule(x, 2 * y)
    if kind == mjtGeom.mjGEOM_ELLIPSOID:
        return ellipsoid((x, y, z))
    if kind == mjtGeom.mjGEOM_CYLINDER:
        return Cylinder(x, 2 * y)
    return Box((2 * x, 2 * y, 2 * z))
