"""The messages of vision_msgs, a package that not every installation has."""

from std_msgs.msg import Header
from vision_msgs.msg import (
    Detection2D,
    Detection2DArray,
    LabelInfo,
    ObjectHypothesisWithPose,
    VisionClass,
)

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic

__all__ = ["Detection2DArray", "LabelInfo", "detections_message", "labels_message"]


def labels_message(header: Header, labels: LabelSpace) -> LabelInfo:
    classes = [VisionClass(class_id=i, class_name=name) for i, name in enumerate(labels.names)]
    return LabelInfo(header=header, class_map=classes)


def detections_message(header: Header, panoptic: Panoptic, labels: LabelSpace) -> Detection2DArray:
    detections = []
    for segment, box in zip(panoptic.segments, panoptic.boxes().tolist(), strict=True):
        if not segment.instance:
            continue
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id = labels[segment.label].name
        result.hypothesis.score = segment.score
        detection = Detection2D(header=header, id=str(segment.instance), results=[result])
        (left, top, right, bottom), centre = box, detection.bbox.center.position
        centre.x, centre.y = (left + right) / 2, (top + bottom) / 2
        detection.bbox.size_x, detection.bbox.size_y = right - left, bottom - top
        detections.append(detection)
    return Detection2DArray(header=header, detections=detections)
