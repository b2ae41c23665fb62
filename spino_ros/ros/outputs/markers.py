"""Objects for RViz, in the messages of visualization_msgs, which not every installation has."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from spino_ros.core.drawing import segment_color
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Segment
from spino_ros.ros.messages import pose_message
from spino_ros.scene.objects import Object3D

THINNEST, TEXT = 0.02, 0.25  # metres
SLOWEST = 0.1  # metres a second, under which a thing gets no arrow
LIFETIME = 2  # seconds, so that a silent node leaves nothing standing


def markers_message(header: Header, objects: Sequence[Object3D], labels: LabelSpace) -> MarkerArray:
    """A box and a name for each, and an arrow to where it will be in a second."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for one in objects:
        red, green, blue = (segment_color(Segment(one.label, one.instance), labels) / 255).tolist()
        box = _marker(header, one, "boxes", Marker.CUBE, one.size.clip(THINNEST))
        box.pose = pose_message(one.position, one.rotation)
        box.color = ColorRGBA(r=red, g=green, b=blue, a=0.6)
        name = _marker(header, one, "names", Marker.TEXT_VIEW_FACING, np.full(3, TEXT))
        name.pose.position = _point(one.position + one.rotation[:, 2] * (one.size[2] / 2 + TEXT))
        name.text = f"{labels[one.label].name} {one.instance}"
        markers += [box, name]
        if np.linalg.norm(one.velocity) >= SLOWEST:
            arrow = _marker(header, one, "velocities", Marker.ARROW, np.array([0.04, 0.1, 0]))
            arrow.points = [_point(one.position), _point(one.position + one.velocity)]
            markers.append(arrow)
    return MarkerArray(markers=markers)


def _marker(header: Header, one: Object3D, group: str, kind: int, scale: np.ndarray) -> Marker:
    x, y, z = scale.tolist()
    white = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    marker = Marker(header=header, ns=group, id=one.instance, type=kind, color=white)
    marker.scale, marker.lifetime.sec = Vector3(x=x, y=y, z=z), LIFETIME
    return marker


def _point(place: np.ndarray) -> Point:
    x, y, z = place.tolist()
    return Point(x=x, y=y, z=z)
