"""The messages of vision_msgs, a package that not every installation has."""

from collections.abc import Sequence

from std_msgs.msg import Header
from vision_msgs import msg

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.ros.messages import pose_message
from spino_ros.scene.objects import Object3D


def labels_message(header: Header, labels: LabelSpace) -> msg.LabelInfo:
    classes = [msg.VisionClass(class_id=i, class_name=name) for i, name in enumerate(labels.names)]
    return msg.LabelInfo(header=header, class_map=classes)


def detections_message(
    header: Header, panoptic: Panoptic, labels: LabelSpace
) -> msg.Detection2DArray:
    detections = []
    for segment, box in zip(panoptic.segments, panoptic.boxes().tolist(), strict=True):
        if not segment.instance:
            continue
        result = _hypothesis(labels[segment.label].name, segment.score)
        detection = msg.Detection2D(header=header, id=str(segment.instance), results=[result])
        (left, top, right, bottom), centre = box, detection.bbox.center.position
        centre.x, centre.y = (left + right) / 2, (top + bottom) / 2
        detection.bbox.size_x, detection.bbox.size_y = right - left, bottom - top
        detections.append(detection)
    return msg.Detection2DArray(header=header, detections=detections)


def objects_message(
    header: Header, objects: Sequence[Object3D], labels: LabelSpace
) -> msg.Detection3DArray:
    detections = []
    for one in objects:
        result = _hypothesis(labels[one.label].name, one.score)
        detection = msg.Detection3D(header=header, id=str(one.instance), results=[result])
        box = detection.bbox
        box.center = result.pose.pose = pose_message(one.position, one.rotation)
        box.size.x, box.size.y, box.size.z = one.size.tolist()
        detections.append(detection)
    return msg.Detection3DArray(header=header, detections=detections)


def _hypothesis(name: str, score: float) -> msg.ObjectHypothesisWithPose:
    return msg.ObjectHypothesisWithPose(hypothesis=msg.ObjectHypothesis(class_id=name, score=score))
