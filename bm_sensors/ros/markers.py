"""The scene as rviz markers. They are truth, so they exist only when truth is open."""

from __future__ import annotations

from geometry_msgs.msg import Point
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import Marker, MarkerArray

from bm_sensors.core.frames import quaternion
from bm_sensors.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.world.model import PlacedLink


class SceneMarkers:
    """Sent once, latched. Moving links follow their tf frames."""

    def __init__(self, node: Node, scenario: Scenario) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.publisher = node.create_publisher(MarkerArray, "truth/markers", latched)
        self._scenario = scenario
        self._sent = False

    def tend(self) -> None:
        """Large meshes take seconds to convert, so that waits for a first subscriber."""
        if self._sent or not self.publisher.get_subscription_count():
            return
        shapes = [(link, s) for link in self._scenario.model.links() for s in link.link.visuals]
        markers = [self._marker(index, link, shape) for index, (link, shape) in enumerate(shapes)]
        self.publisher.publish(MarkerArray(markers=markers))
        self._sent = True

    def _marker(self, index: int, link: PlacedLink, shape: Shape) -> Marker:
        model = self._scenario.model
        group = model.entities[link.entity].settings.category or link.entity
        marker = Marker(ns=group, id=index, frame_locked=True)
        marker.header.frame_id, X_FL = self._scenario.frames.true_frame(link)
        pose = X_FL @ shape.pose
        at, facing, color, scale = (
            marker.pose.position,
            marker.pose.orientation,
            marker.color,
            marker.scale,
        )
        at.x, at.y, at.z = map(float, pose.position)
        facing.x, facing.y, facing.z, facing.w = quaternion(pose.rotation)
        color.r, color.g, color.b, color.a = map(float, (*model.color(link, shape), 1))
        match shape.geometry:
            case Box(size):
                marker.type = Marker.CUBE
            case Sphere(radius):
                marker.type, size = Marker.SPHERE, (2 * radius,) * 3
            case Cylinder(radius, length):
                marker.type, size = Marker.CYLINDER, (2 * radius, 2 * radius, length)
            case Mesh(vertices, triangles):
                marker.type, size = Marker.TRIANGLE_LIST, (1, 1, 1)
                corners = [Point(x=x, y=y, z=z) for x, y, z in vertices.tolist()]
                marker.points = [corners[corner] for corner in triangles.ravel().tolist()]
        scale.x, scale.y, scale.z = map(float, size)
        return marker
