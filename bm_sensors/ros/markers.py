"""The scene as rviz markers. They are truth, so they exist only when truth is open."""

from __future__ import annotations

from geometry_msgs.msg import Point
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import Marker, MarkerArray

from bm_sensors.core.frames import quaternion
from bm_sensors.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.world.model import PlacedLink


class SceneMarkers:
    """Publishes every visual, latched, on `truth/markers`. Moving links follow tf."""

    def __init__(self, node: Node, scenario: Scenario) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.publisher = node.create_publisher(MarkerArray, "truth/markers", latched)
        self._scenario = scenario
        self._sent = False
        self._replaces = False  # whether subscribers may hold earlier markers

    def follow(self, scenario: Scenario) -> None:
        """Show the scenario that a change has led to, from the next `publish_once_subscribed`."""
        self._scenario = scenario
        self._replaces = self._replaces or self._sent
        self._sent = False

    def publish_once_subscribed(self) -> None:
        """Send the markers if a first subscriber has come. Large meshes take seconds to convert."""
        if self._sent or not self.publisher.get_subscription_count():
            return
        shapes = [(link, s) for link in self._scenario.model.links() for s in link.link.visuals]
        markers = [self._marker(index, link, shape) for index, (link, shape) in enumerate(shapes)]
        if self._replaces:
            markers.insert(0, Marker(action=Marker.DELETEALL))
        self.publisher.publish(MarkerArray(markers=markers))
        self._sent = True

    def _marker(self, index: int, link: PlacedLink, shape: Shape) -> Marker:
        model = self._scenario.model
        group = model.entities[link.entity].category or link.entity
        marker = Marker(ns=group, id=index, frame_locked=True)
        marker.header.frame_id, X_FL = self._scenario.frames.true_frame(link)
        pose = X_FL @ shape.pose
        position = marker.pose.position
        position.x, position.y, position.z = map(float, pose.position)
        orientation = marker.pose.orientation
        orientation.x, orientation.y, orientation.z, orientation.w = quaternion(pose.rotation)
        color = marker.color
        color.r, color.g, color.b, color.a = map(float, (*model.color(link, shape), 1))
        match shape.geometry:
            case Box(size):
                marker.type = Marker.CUBE
            case Sphere(radius):
                marker.type = Marker.SPHERE
                size = (2 * radius,) * 3
            case Cylinder(radius, length):
                marker.type = Marker.CYLINDER
                size = (2 * radius, 2 * radius, length)
            case Mesh(vertices, triangles):
                marker.type = Marker.TRIANGLE_LIST
                size = (1, 1, 1)
                corners = [Point(x=x, y=y, z=z) for x, y, z in vertices.tolist()]
                marker.points = [corners[corner] for corner in triangles.ravel().tolist()]
        marker.scale.x, marker.scale.y, marker.scale.z = map(float, size)
        return marker
