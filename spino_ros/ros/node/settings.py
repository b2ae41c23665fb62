"""The node's parameters: their types, ranges and descriptions, stated once."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from spino_ros.core.errors import SpinoError
from spino_ros.runtime.backends import candidates
from spino_ros.runtime.model import Model


def split_list(value: Any) -> Any:
    """Takes `a, b` for the list that it means. Entries may be empty, to skip a camera."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")] if value.strip() else []
    return value or []


Names = Annotated[tuple[str, ...], BeforeValidator(split_list)]


class Settings(BaseModel):
    """A `frozen` parameter is read-only: it is set when the node starts."""

    model_config = ConfigDict(
        validate_default=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    model: str = Field("street", description="A model folder, or a bundled model's name.")
    backend: str = Field("auto", description="auto, tensorrt, onnxruntime, openvino or torch.")
    precision: Literal["auto", "fp16", "bf16", "fp32", "int8"] = Field(
        "auto", description="auto, fp16, bf16, fp32 or int8, which is faster on a CPU without bf16."
    )
    tokens: int = Field(
        0, ge=0, le=65536, description="More are slower and more accurate. 0 is the model's own."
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
        return settings

    def check_model(self) -> None:
        """Finds what can be found wrong with the model without loading it."""
        model = Model.open(self.model)
        candidates(self.backend, model)
        model.card.budget(self.tokens)
        for name in self.mask_classes:
            model.card.classes.index(name)
