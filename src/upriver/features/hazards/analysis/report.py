"""The one-page report: an HTML file that holds everything it shows."""

import base64
import json
import pickle
import subprocess
import sys
from dataclasses import asdict
from importlib.resources import files

from upriver.features.hazards.analysis import templating
from upriver.features.hazards.analysis.ash import ALERT_LEVELS
from upriver.features.hazards.analysis.classes import EARTHQUAKE
from upriver.features.hazards.analysis.fatalities import FATALITY_MODELS
from upriver.features.hazards.analysis.impact import Impact
from upriver.features.hazards.analysis.summary import summarise
from upriver.features.hazards.analysis.tallies import Fields
from upriver.model.errors import InputError
from upriver.model.times import format_time, zone_name


def default_template() -> str:
    return (files("upriver.features.hazards.analysis") / "report.html").read_text(encoding="utf-8")


def render_report(impact: Impact, template: str | None = None) -> str:
    """Returns the report as HTML.

    `template` is Jinja text. It runs in a sandbox, and every value is escaped.
    """
    context = _context(impact)
    if template is None:
        return templating.compiled(default_template()).render(context)
    return _in_sandbox(template, context)


def check_template(template: str) -> None:
    """Checks a template's syntax. An unknown name shows only when a report uses it."""
    _in_sandbox(template, None)


def _in_sandbox(template: str, context: Fields | None) -> str:
    done = subprocess.run(
        [sys.executable, "-P", templating.__file__],
        input=pickle.dumps((template, context, templating.MOST_SECONDS)),
        capture_output=True,
    )
    if done.stderr.startswith(b"Timeout"):
        raise InputError(
            f"the report template runs beyond the limit of {templating.MOST_SECONDS} s"
        )
    done.check_returncode()
    answer: dict[str, str] = json.loads(done.stdout)
    if "fault" in answer:
        raise InputError(f"the report template {answer['fault']}")
    return answer["report"]


def _context(impact: Impact) -> Fields:
    from upriver.features.hazards.analysis.maps import draw_map

    summary, footprint, layer = summarise(impact), impact.footprint, impact.layer
    present = set(footprint.ranks.tolist()) if footprint else set()
    picture = footprint and draw_map(
        impact, footprint, (summary.get("places") or {}).get("list", [])
    )
    classes = [each for n, each in enumerate(layer.hazard.classes, 1) if n in present][::-1]
    return {
        "summary": summary,
        "event": layer.event,
        "title": layer.keywords["title"],
        "local_time": _local_time(impact),
        "classes": [asdict(each) | {"count_field": each.count_field} for each in classes],
        "needs": [asdict(need) | {"field": need.field} for need in impact.needs.needs],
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
