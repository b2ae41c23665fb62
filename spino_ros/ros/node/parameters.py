"""`Settings` as ROS parameters."""

from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from spino_ros.core.errors import SpinoError
from spino_ros.ros.node.settings import Settings

MODEL_KEYS = "model", "backend", "tokens", "mask_classes", "drivable_classes", "min_confidence"
RANGES = {
    "number": ("floating_point_range", FloatingPointRange, float),
    "integer": ("integer_range", IntegerRange, int),
}


class Parameters:
    """Declares them, refuses wrong values with the reason, and keeps `settings` current."""

    def __init__(self, node: Node) -> None:
        self._node = node
        for name, schema in Settings.model_json_schema()["properties"].items():
            # Dynamic typing lets `10` stand for 10.0, and a YAML list for `a,b`.
            descriptor = ParameterDescriptor(
                description=schema["description"],
                read_only=bool(Settings.model_fields[name].frozen),
                dynamic_typing=True,
            )
            if schema.get("type") in RANGES:
                field, kind, number = RANGES[schema["type"]]
                low, high = number(schema["minimum"]), number(schema["maximum"])
                setattr(descriptor, field, [kind(from_value=low, to_value=high)])
            default = "" if schema.get("type") == "array" else schema["default"]
            try:
                node.declare_parameter(name, default, descriptor)
            except ParameterException as error:
                raise SpinoError(f"The parameter {name} is wrong: {error.args[0]}") from error
        self.settings = Settings.parse(self._values())
        self.reloads = 0
        """How often `model` was set to the name that it had, whose folder may be new."""
        node.add_on_set_parameters_callback(self._check)

    def restore(self, reloads: int, **values: Any) -> None:
        """Takes back values that were in use, even if they would not pass the checks today."""
        self.settings = self.settings.model_copy(update=values)
        self._node.set_parameters_atomically([Parameter(k, value=v) for k, v in values.items()])
        self.reloads = reloads

    def _values(self) -> dict[str, Any]:
        return {name: self._node.get_parameter(name).value for name in Settings.model_fields}

    def _check(self, changes: list[Parameter]) -> SetParametersResult:
        """rclpy has checked ranges and read-only flags by now, so a yes here is final."""
        ours = {p.name: p.value for p in changes if p.name in Settings.model_fields}
        try:
            if None in ours.values():
                raise SpinoError('A parameter cannot be unset: give "" for an empty list.')
            settings = Settings.parse(self._values() | ours)
            if any(getattr(settings, key) != getattr(self.settings, key) for key in MODEL_KEYS):
                settings.check_model()
        except (SpinoError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.reloads += ours.get("model") == self.settings.model
        self.settings = settings
        return SetParametersResult(successful=True)
