"""Where a camera is: above the ground, in the target frame, and since its last frame."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from spino_ros.core.errors import SpinoError
from spino_ros.ros.inputs.transforms import Transforms
from spino_ros.ros.messages import intrinsics_of
from spino_ros.ros.node.settings import Settings
from spino_ros.scene.ground import VERTICAL, CameraPose
from spino_ros.scene.tracking import Turn

BASE_FRAMES = "base_footprint", "base_link"
MIN_HEIGHT = 0.01  # metres
BY_HAND = "set camera_height and camera_pitch"


class NotYet(SpinoError):
    """TF has only just been started, so what it lacks is worth no warning."""


class Link(NamedTuple):
    """A frame of ours, and what it hangs from in TF."""

    name: str
    parent: str
    in_parent: np.ndarray


class Ground(NamedTuple):
    pose: CameraPose
    link: Link


class Placement:
    def __init__(self, transforms: Transforms, camera: int) -> None:
        self._transforms, self._camera = transforms, camera
        self._last: tuple[str, np.ndarray] | None = None

    def pending(self, header: Header, settings: Settings) -> bool:
        """Whether TF is still on its way to the frame's stamp."""
        base = "" if settings.pose_of(self._camera) else self._base(header, settings)
        needed = filter(None, (base, settings.target_frame))
        return any(self._transforms.pending(frame, header) for frame in needed)

    def ground(self, header: Header, settings: Settings) -> Ground:
        """From the parameters if they give a height, and else from TF."""
        optical = header.frame_id.lstrip("/") or "camera"
        name = f"{optical}_ground"
        if pose := settings.pose_of(self._camera):
            return Ground(pose, Link(name, optical, pose.inverse))
        base = self._base(header, settings) or settings.base_frame or " or ".join(BASE_FRAMES)
        matrix = self._at_stamp(base, header, f"publish that transform, or {BY_HAND}")
        if matrix[2, 3] < MIN_HEIGHT:
            raise SpinoError(
                f"{optical} is not above {base}: give a base_frame on the ground, or {BY_HAND}."
            )
        if (pose := CameraPose.from_matrix(matrix)).pitch < -VERTICAL:
            raise SpinoError(
                f"The z axis of {optical} points up, so it is not an optical frame: give the "
                f"images a frame_id whose z is forward and y down, or {BY_HAND}."
            )
        return Ground(pose, Link(name, base, matrix @ pose.inverse))

    def check_linked(self, header: Header, settings: Settings) -> None:
        """A ground frame that hangs from the camera's is lost to Nav2 unless that one is in TF."""
        if not (self._base(header, settings) or self._transforms.warming_up):
            raise SpinoError(
                f"TF does not link {header.frame_id!r} to the robot, so Nav2 cannot place the "
                "ground frame: publish the camera's transform, with static_transform_publisher."
            )

    def in_target(self, header: Header, settings: Settings) -> np.ndarray:
        """The transform of the image's frame into the one that objects are published in."""
        if settings.target_frame.lstrip("/") in ("", header.frame_id.lstrip("/")):
            return np.eye(4)
        remedy = "publish that transform, or correct target_frame"
        return self._at_stamp(settings.target_frame, header, remedy)

    def turn(
        self, header: Header, info: CameraInfo | None, rectified: bool, settings: Settings
    ) -> Turn | None:
        """Images never wait for TF, so where it is late, its latest pose stands in."""
        last, target, matrix = self._last, settings.target_frame, None
        if target and (matrix := self._transforms.at_stamp(target, header)) is None:
            matrix = self._transforms.latest(target, header)
        self._last = None if matrix is None else (target, matrix[:3, :3])
        if last and self._last and last[0] == target:
            with suppress(SpinoError):  # the topics in metres tell of a missing calibration
                return Turn(intrinsics_of(info, rectified), self._last[1].T @ last[1])
        return None

    def _base(self, header: Header, settings: Settings) -> str:
        """The robot's frame on the ground, if TF links the image's to it."""
        names = [settings.base_frame] if settings.base_frame else BASE_FRAMES
        return next((n for n in names if self._transforms.links(n, header)), "").lstrip("/")

    def _at_stamp(self, target: str, header: Header, remedy: str) -> np.ndarray:
        if (matrix := self._transforms.at_stamp(target, header)) is not None:
            return matrix
        if self._transforms.links(target, header):
            target, remedy = f"{target} at the image's stamp", "check that both have one clock"
        kind = NotYet if self._transforms.warming_up else SpinoError
        raise kind(f"TF has no pose of {header.frame_id!r} in {target}: {remedy}.")
