"""A result in metres. Each part is worked out once, when a topic first asks for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.ros.messages import cloud_message, intrinsics_of, seconds_of, xyz_message
from spino_ros.ros.outputs.placement import Ground, Link, Placement
from spino_ros.ros.outputs.result import Result
from spino_ros.scene.free_space import FreeSpace, find_free_space
from spino_ros.scene.intrinsics import Intrinsics
from spino_ros.scene.objects import Object3D, Velocities, locate_objects
from spino_ros.scene.points import labelled_points


@dataclass(frozen=True, eq=False)
class Scene:
    result: Result
    depth: np.ndarray | None
    placement: Placement
    velocities: Velocities

    @cached_property
    def intrinsics(self) -> Intrinsics:
        return intrinsics_of(self.result.info, self.result.rectified)

    @cached_property
    def ground(self) -> Ground:
        return self.placement.ground(self.result.header, self.result.settings)

    @cached_property
    def ground_header(self) -> Header:
        return Header(stamp=self.result.header.stamp, frame_id=self.ground.link.name)

    @cached_property
    def target_header(self) -> Header:
        header, target = self.result.header, self.result.settings.target_frame
        return Header(stamp=header.stamp, frame_id=target.lstrip("/") or header.frame_id)

    @cached_property
    def objects(self) -> list[Object3D]:
        """In the target frame. With depth, they need no pose."""
        result, intrinsics, pose = self.result, self.intrinsics, None
        matrix = self.placement.in_target(result.header, result.settings)
        try:
            pose = self.ground.pose
            matrix = matrix @ pose.inverse
        except SpinoError:
            if self.depth is None:
                raise
        reach = result.settings.max_range
        found = locate_objects(result.panoptic, intrinsics, pose, self.depth, reach)
        return self.velocities([one.transformed(matrix) for one in found], seconds_of(result))

    @cached_property
    def free_space(self) -> FreeSpace:
        result, settings = self.result, self.result.settings
        if not result.drivable:
            raise SpinoError("The model names no class that is drivable: set drivable_classes.")
        view = self.intrinsics, self.ground.pose, self.depth
        limits = settings.max_range, settings.max_obstacle_height
        return find_free_space(result.panoptic, result.labels, result.drivable, *view, *limits)

    @cached_property
    def lookout(self) -> Link | None:
        if not (place := self.free_space.lookout):
            return None
        matrix, parent = np.eye(4), self.ground.link.name
        matrix[:2, 3] = place
        return Link(f"{parent}_lookout", parent, matrix)

    def clearing(self) -> PointCloud2:
        header = Header(
            stamp=self.result.header.stamp, frame_id=(self.lookout or self.ground.link).name
        )
        return xyz_message(header, self.free_space.clearing(self.result.settings.grid_resolution))

    def points(self) -> PointCloud2 | None:
        if self.depth is None:
            return None
        result = self.result
        layout = result.settings.point_stride, result.settings.organize_points
        points = labelled_points(result.rgb, result.panoptic, self.depth, self.intrinsics, *layout)
        return cloud_message(result.header, points)
