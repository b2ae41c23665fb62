"""The node's parameters: their types, ranges and descriptions, stated once."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from spino_ros.core.card import ModelCard
from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import LabelSpace
from spino_ros.core.roi import WHOLE, Roi, roi_window
from spino_ros.runtime.backends import candidates
from spino_ros.runtime.model import Model
from spino_ros.scene.free_space import MAX_HEIGHT, RESOLUTION
from spino_ros.scene.ground import MAX_RANGE, CameraPose


def split_list(value: Any) -> Any:
    """Takes `a, b` for the list that it means. Entries may be empty, to skip a camera."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")] if value.strip() else []
    return [value] if isinstance(value, int | float) else list(value or [])


Names = Annotated[tuple[str, ...], BeforeValidator(split_list)]
Heights = Annotated[tuple[Annotated[float, Field(ge=0, le=1000)], ...], BeforeValidator(split_list)]
Pitches = Annotated[
    tuple[Annotated[float, Field(ge=-1.6, le=1.6)], ...], BeforeValidator(split_list)
]
Shares = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(split_list)]


class Settings(BaseModel):
    """A `frozen` parameter is read-only: it is set when the node starts."""

    model_config = ConfigDict(
        validate_default=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    model: str = Field("street", description="A model folder, or a bundled model's name.")
    backend: str = Field("auto", description="auto, tensorrt, onnxruntime, openvino or torch.")
    precision: Literal["auto", "fp16", "bf16", "fp32", "int8"] = Field(
        "auto", description="auto is the fastest that answers rightly. Or int8, fp16, bf16 or fp32."
    )
    tokens: Annotated[int, Field(ge=0, le=65536)] | Literal["auto"] = Field(
        "auto",
        description="More are slower and more accurate. auto is the most that keep up with the "
        "cameras, and 0 is the model's own.",
    )
    image: Names = Field(
        (), frozen=True, description="Camera topics, with commas. Empty takes the only camera."
    )
    depth: Names = Field((), frozen=True, description="An aligned depth topic for each camera.")
    static_mask: Names = Field(
        (), frozen=True, description="For each camera, a picture that is white on the robot's body."
    )
    record: str = Field(
        "", frozen=True, description="A folder to keep new and unsure frames in. Empty is off."
    )
    record_budget: float = Field(
        5.0, ge=0, le=1e6, frozen=True, description="The most GB of recordings in that folder."
    )
    record_novelty: float = Field(
        0.05, ge=0, le=2, description="How unlike all known frames a new one is. Less keeps more."
    )
    autostart: bool = Field(True, frozen=True, description="Configure and activate unasked.")
    mask_classes: Names = Field((), description="The classes on `mask`. Empty means all things.")
    max_rate: float = Field(
        0.0, ge=0, le=1000, description="The most frames a second for each camera. 0 is no limit."
    )
    depth_tolerance: float = Field(
        0.05, ge=0, le=1, description="The most seconds between a frame's stamp and its depth's."
    )
    depth_aligned: bool = Field(
        False, description="Trust that depth is aligned, though its frame_id is not the image's."
    )
    point_stride: int = Field(
        4, ge=1, le=64, description="`points` takes one row and one column in this many."
    )
    organize_points: bool = Field(
        False, description="`points` keeps the rows and columns, with NaN in holes."
    )
    min_confidence: Names = Field(
        (), description="Under it, pixels are void: 0.5 for all classes, road=0.8 for one."
    )
    roi: Shares = Field(
        (), description="Left, top, right, bottom, from 0 to 1: the part that gets all tokens."
    )
    steady: bool = Field(True, description="Keep classes from flickering between frames.")
    camera_height: Heights = Field(
        (), description="Metres above the ground, for each camera. Empty or 0 takes TF's pose."
    )
    camera_pitch: Pitches = Field((), description="Radians, with camera_height. Down is positive.")
    base_frame: str = Field(
        "", description="A TF frame on the ground. Empty is base_footprint, or else base_link."
    )
    target_frame: str = Field("", description="The TF frame of objects. Empty is the image's.")
    drivable_classes: Names = Field((), description="The free ground. Empty takes the model's.")
    max_range: float = Field(
        MAX_RANGE, ge=0.1, le=200, description="Metres, past which nothing is claimed."
    )
    max_obstacle_height: float = Field(
        MAX_HEIGHT, ge=0, le=100, description="Metres, over which depth shows no obstacle."
    )
    grid_resolution: float = Field(
        RESOLUTION, ge=0.001, le=10, description="The side of a cell of `grid`, in metres."
    )
    jpeg_quality: int = Field(80, ge=1, le=100, description="Of `overlay/compressed`.")
    camera_timeout: float = Field(
        3.0, ge=0.1, le=3600, description="Seconds without a frame until a camera is an error."
    )

    @staticmethod
    def parse(values: dict[str, Any]) -> "Settings":
        try:
            settings = Settings(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise SpinoError(
                f"The parameter {fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg']}."
            ) from error
        cameras = max(1, len(settings.image))
        for name in ("depth", "static_mask"):
            if len(getattr(settings, name)) not in (0, cameras):
                raise SpinoError(
                    f"{name} has {len(getattr(settings, name))} entries for {cameras} cameras: "
                    "give one for each, in the same order. An empty entry skips a camera."
                )
        for name, each in (("camera_height", 1), ("camera_pitch", 1), ("roi", 4)):
            if len(getattr(settings, name)) not in (0, each, each * cameras):
                raise SpinoError(
                    f"{name} has {len(getattr(settings, name))} numbers for {cameras} cameras: "
                    f"give {each} for all, or {each} for each."
                )
        for camera in range(cameras):
            roi_window((1, 1), settings.roi_of(camera))
        settings.confidence_limits()
        return settings

    def pose_of(self, camera: int) -> CameraPose | None:
        """None leaves it to TF."""
        height, pitch = (
            v[camera % len(v)] if v else 0 for v in (self.camera_height, self.camera_pitch)
        )
        return CameraPose(height, pitch) if height else None

    def roi_of(self, camera: int) -> Roi:
        return self.roi[4 * camera :][:4] or self.roi or WHOLE

    def confidence_limits(self) -> dict[str, float]:
        """By class name, with "" for all other classes."""
        limits = {}
        for entry in filter(None, self.min_confidence):
            if not (parts := re.fullmatch(r"(?:(.*?)\s*[=:]\s*)?(0?\.\d+|0\.?|1\.?0*)", entry)):
                raise SpinoError(
                    f"min_confidence cannot hold {entry!r}: give a number from 0 to 1, "
                    "alone or as CLASS=0.8."
                )
            limits[parts[1] or ""] = float(parts[2])
        return limits

    def least_confidence(self, labels: LabelSpace) -> dict[int, float]:
        """By label. While a new model loads, some names may already be of its classes."""
        limits = self.confidence_limits()
        named = {labels.index(name): least for name, least in limits.items() if name in labels}
        return dict.fromkeys(range(len(labels)), limits.get("", 0.0)) | named

    def drivable(self, card: ModelCard) -> list[str]:
        return [name for name in self.drivable_classes or card.drivable if name in card.classes]

    def check_model(self) -> None:
        """Finds what can be found wrong with the model without loading it."""
        model = Model.open(self.model)
        candidates(self.backend, model)
        model.card.budget(None if self.tokens == "auto" else self.tokens)
        limited = filter(None, self.confidence_limits())
        for name in (*self.mask_classes, *self.drivable_classes, *limited):
            model.card.classes.index(name)
