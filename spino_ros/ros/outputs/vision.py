"""The messages of vision_msgs, a package that not every installation has."""

from std_msgs.msg import Header
from vision_msgs import msg

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic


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
        result = msg.ObjectHypothesisWithPose()
        result.hypothesis.class_id = labels[segment.label].name
        result.hypothesis.score = segment.score
        detection = msg.Detection2D(header=header, id=str(segment.instance), results=[result])
        (left, top, right, bottom), centre = box, detection.bbox.center.position
        centre.x, centre.y = (left + right) / 2, (top + bottom) / 2
        detection.bbox.size_x, detection.bbox.size_y = right - left, bottom - top
        detections.append(detection)
    return msg.Detection2DArray(header=header, detections=detections)
