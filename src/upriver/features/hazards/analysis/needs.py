"""Who the displaced are, and what they need."""

import math
import re
from dataclasses import dataclass

from upriver.features.hazards.analysis.inputs import check_name, parse_json, parse_number
from upriver.model.errors import InputError

_SHARES = {
    "female": 0.496, "male": 0.504, "infant": 0.0925, "child": 0.1735, "youth": 0.266,
    "adult": 0.657, "elderly": 0.077, "under_5": 0.093, "over_60": 0.111,
    "child_bearing_age": 0.259, "pregnant": 0.024, "lactating": 0.026, "disabled": 0.15,
}  # fmt: skip
_HYGIENE_PACKS_PER_WOMAN = 0.7937
_EXTRA_RICE_PER_MOTHER = 500 * 7 / 1290  # kg a week: 500 kcal a day, at 1,290 kcal a kg
_LARGEST_RATION = 1e6


@dataclass(frozen=True)
class MinimumNeed:
    """One relief supply, and how much of it a displaced person needs."""

    name: str
    per_person: float
    unit: str = ""
    frequency: str = ""

    @property
    def field(self) -> str:
        return "minimum_needs__" + "_".join(re.sub(r"[^\w\s-]", "", self.name).lower().split())


@dataclass(frozen=True)
class NeedsProfile:
    """A named list of minimum needs."""

    name: str
    needs: tuple[MinimumNeed, ...]


BNPB = NeedsProfile(
    "BNPB Perka 7/2008",
    (
        MinimumNeed("Rice", 2.8, "kg", "weekly"),
        MinimumNeed("Drinking water", 17.5, "l", "weekly"),
        MinimumNeed("Clean water", 67, "l", "weekly"),
        MinimumNeed("Family kits", 0.2, "", "weekly"),
        MinimumNeed("Toilets", 0.05, "", "once"),
    ),
)


def read_needs_profile(text: str) -> NeedsProfile:
    """Parses a profile in the JSON form that InaSAFE exports."""
    document = parse_json(text)
    resources = document.get("resources") if isinstance(document, dict) else None
    if not (resources and isinstance(resources, list)):
        raise InputError('a needs profile has a list of "resources"')
    needs: dict[str, MinimumNeed] = {}
    for number, resource in enumerate(resources, 1):
        need = _need(resource, f"resource {number}")
        if needs.setdefault(need.field, need) is not need:
            raise InputError(f"the profile lists {need.name!r} twice")
    return NeedsProfile(str(document.get("profile") or "Custom profile"), tuple(needs.values()))


def _need(resource: object, which: str) -> MinimumNeed:
    if not isinstance(resource, dict):
        raise InputError(f"{which} is not a JSON object")
    name, unit, frequency = (
        str(resource.get(key) or "").strip()
        for key in ("Resource name", "Unit abbreviation", "Frequency")
    )
    check_name(name, f'the "Resource name" of {which}')
    ration = parse_number(resource.get("Default"), f'the "Default" of {name}', 0, _LARGEST_RATION)
    return MinimumNeed(name, ration, unit, frequency)


def relief_fields(displaced: int, profile: NeedsProfile) -> dict[str, int]:
    """Returns the displaced by group, and their supplies.

    People are rounded to the nearest whole number, and supplies are rounded up.
    """
    groups = {group: displaced * share for group, share in _SHARES.items()}
    supplies = {need.field: displaced * need.per_person for need in profile.needs} | {
        "hygiene_packs": groups["female"] * _HYGIENE_PACKS_PER_WOMAN,
        "additional_rice": (groups["pregnant"] + groups["lactating"]) * _EXTRA_RICE_PER_MOTHER,
    }
    return {f"{group}_displaced": round(people) for group, people in groups.items()} | {
        field: math.ceil(round(amount, 6)) for field, amount in supplies.items()
    }
