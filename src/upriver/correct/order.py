from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from upriver.model.errors import InputError
from upriver.model.rules import SeriesRule

Stage = Literal[
    "mask", "warmup", "counter", "low_cutoff", "drift", "sensor_check", "calibration", "formula",
    "edit", "check", "flag",
]  # fmt: skip
DEFAULT_ORDER: tuple[str, ...] = get_args(Stage)


def _each_once(stages: tuple[str, ...]) -> tuple[str, ...]:
    if len(stages) < 2 or len(set(stages)) < len(stages):
        raise InputError("list at least two steps, each once")
    return stages


class Order(SeriesRule):
    kind: Literal["order"]
    steps: Annotated[tuple[Stage, ...], AfterValidator(_each_once)]

    @property
    def stages(self) -> tuple[str, ...]:
        """The listed steps exchange places; the others stay where they were."""
        listed = iter(self.steps)
        return tuple(next(listed) if stage in self.steps else stage for stage in DEFAULT_ORDER)
