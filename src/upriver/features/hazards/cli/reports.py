"""A hazard's impact, in words and tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from upriver.cli.terminal import say, show, show_table

if TYPE_CHECKING:
    from upriver.features.hazards.analysis import Impact
    from upriver.features.hazards.api.events import HazardDetail

_LISTED = 10


def headline(facts: Mapping[str, Any]) -> str:
    kind = facts["hazard"].replace("_", " ").capitalize()
    return " ".join(
        filter(None, (kind, facts["event_id"], facts["time"] and f"at {facts['time']}"))
    )


def show_impact(result: Impact, summary: Mapping[str, Any]) -> None:
    """Prints the result of `hazard impact`."""
    show(headline(summary))
    if summary["message"]:
        show(summary["message"])
    kinds = [kind for kind in result.exposure.kinds if getattr(result, kind)]

    if kinds:
        labels = {each.count_field: each.label for each in reversed(result.layer.hazard.classes)}
        _show_classes(summary, kinds, labels, ("not exposed", "affected"))
    if result.population:
        show(f"\nDisplaced: {summary['displaced']}")
        if by_model := summary.get("fatalities_by_model"):
            others = ", ".join(f"{model} {count}" for model, count in by_model.items())
            show(f"Fatalities: {summary['fatalities']} ({others})")
        for need in result.needs.needs:
            show(
                " ".join(f"{need.name}: {summary[need.field]} {need.unit} {need.frequency}".split())
            )
    if kinds and summary.get("areas"):
        by_area = [
            [a["aggregation_name"], *_counts(a, kinds, "total_affected")] for a in summary["areas"]
        ]
        by_area.sort(key=lambda row: [-1 if n is None else n for n in row[1:]], reverse=True)
        _show_first(["affected in", *kinds], by_area)
    if result.places:
        listed = summary["places"]["list"]
        by_place = [[each["name"], each["hazard_class"], each["hazard_value"]] for each in listed]
        _show_first(["place", "class", "value"], by_place)
    for note in summary["notes"]:
        say(f"note: {note}")


def show_figures(event: HazardDetail) -> None:
    """Prints a stored event's counts by class."""
    impact = event.impact or {}
    kinds = ["people"] * ("total" in impact) + [k for k in ("buildings", "places") if impact.get(k)]
    if not kinds:
        return
    fields = [field for field in impact.get(kinds[0], impact) if field.endswith("_hazard_count")]
    _show_classes(impact, kinds, {f: f.removesuffix("_hazard_count") for f in fields}, ["affected"])
    for label, count in (("Displaced", event.displaced), ("Fatalities", event.fatalities)):
        if count is not None:
            show(f"{label}: {count}")


def rounded(count: float | None) -> int | None:
    return None if count is None else round(count)


def _counts(figures: Mapping[str, Any], kinds: list[str], field: str) -> list[int | None]:
    """Returns one field's count for each kind of exposure. People's are at the top level."""
    return [rounded((figures.get(kind, figures) or {}).get(field)) for kind in kinds]


def _show_classes(
    figures: Mapping[str, Any], kinds: list[str], labels: Mapping[str, str], totals: Iterable[str]
) -> None:
    rows = [[label, *_counts(figures, kinds, field)] for field, label in labels.items()]
    rows = [row for row in rows if set(row[1:]) != {0}]
    rows += [[name, *_counts(figures, kinds, f"total_{name.replace(' ', '_')}")] for name in totals]
    show()
    show_table(["class", *kinds], rows)


def _show_first(heads: list[str], rows: list[list[Any]]) -> None:
    show()
    show_table(heads, rows[:_LISTED])
    if len(rows) > _LISTED:
        show(f"and {len(rows) - _LISTED} more, which --json lists")
