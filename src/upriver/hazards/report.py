"""The one-page report: an HTML file that holds everything it shows."""

import base64
import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import pairwise

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from upriver.hazards.answer import summarise
from upriver.hazards.ash import ALERT_LEVELS
from upriver.hazards.classes import EARTHQUAKE
from upriver.hazards.fatalities import FATALITY_MODELS
from upriver.hazards.impact import Impact
from upriver.hazards.summary import Fields
from upriver.model.errors import InputError
from upriver.model.times import format_time, zone_name

_BANDS = (0, 100, 1_000, 10_000, 100_000)


def default_template() -> str:
    return (files("upriver.hazards") / "report.html").read_text(encoding="utf-8")


def round_up_people(count: float) -> str:
    step = 10 if count < 1_000 else 100 if count < 100_000 else 1_000
    return f"{math.ceil(count / step) * step:,}"


def fatality_band(count: float) -> str:
    for low, high in pairwise(_BANDS):
        if count <= high:
            return f"{low:,} to {high:,}"
    return f"over {_BANDS[-1]:,}"


def render_report(impact: Impact, template: str | None = None) -> str:
    """`template` is Jinja text. It runs in a sandbox, and every value is escaped."""
    context = _context(impact)
    if template is None:
        return _compiled(default_template()).render(context)
    with _explaining_faults():
        return _compiled(template).render(context)


def check_template(template: str) -> None:
    """Its syntax. A name that does not exist shows only when a report uses it."""
    with _explaining_faults():
        _compiled(template)


def _compiled(template: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "people": round_up_people,
        "band": fatality_band,
        "number": lambda count: f"{count:,.0f}",
    }
    return environment.from_string(template)


@contextmanager
def _explaining_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a template is a program, and can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename in ("<template>", "<unknown>")]
        place = f" on line {lines[-1]}" if lines else ""
        raise InputError(f"the report template fails{place}: {error}") from None


def _context(impact: Impact) -> Fields:
    from upriver.hazards.maps import draw_map  # Matplotlib takes long to load

    summary, footprint, layer = summarise(impact), impact.footprint, impact.layer
    present = set(footprint.ranks.tolist()) if footprint else set()
    picture = footprint and draw_map(
        impact, footprint, (summary.get("places") or {}).get("list", [])
    )
    return {
        "summary": summary,
        "event": layer.event,
        "title": layer.keywords["title"],
        "local_time": _local_time(impact),
        "classes": [each for n, each in enumerate(layer.hazard.classes, 1) if n in present][::-1],
        "needs": impact.needs.needs,
        "alert_levels": ALERT_LEVELS,
        "fatality_models": {name: model.title for name, model in FATALITY_MODELS.items()},
        "value_unit": "MMI" if layer.hazard is EARTHQUAKE else "cm",
        "sources": [getattr(impact.exposure, kind).name for kind in impact.exposure.kinds],
        "map": picture and "data:image/png;base64," + base64.b64encode(picture).decode(),
    }


def _local_time(impact: Impact) -> str | None:
    if (time := impact.layer.time) is None:
        return None
    try:
        zone = zone_name(str(impact.layer.event.get("time_zone", "UTC")))
    except InputError:
        zone = "UTC"
    return f"{format_time(time, zone)[:19].replace('T', ' ')} {zone}"
