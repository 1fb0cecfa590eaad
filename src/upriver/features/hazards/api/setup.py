"""Sets up what hazard events are analysed with: exposure files, models and templates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from upriver.api.rules.adding import add_rules
from upriver.engine.change import Change
from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import HAZARD_OF_FORMAT
from upriver.features.hazards.rules import EXPOSURE_FILES, HazardsRule
from upriver.model.errors import InputError
from upriver.model.keys import parse_keys
from upriver.model.spans import ALWAYS
from upriver.model.text import read_text


def set_up(engine: Engine, hazard: str | None, keys: Mapping[str, PathName | int | None]) -> Change:
    """Sets keys of the `hazards` rule for all hazards or for one, and does what then waits."""
    hazard = HAZARD_OF_FORMAT.get(hazard or "", hazard)
    with engine.snapshot() as snapshot:
        same = [
            entry
            for entry in snapshot.rules.of_kind(HazardsRule)
            if (entry.rule.hazard, entry.rule.device, entry.rule.span) == (hazard, None, ALWAYS)
        ]
    body: dict[str, Any] = same[-1].rule.body() if same else {"kind": "hazards"}
    body |= {k: _hazard_setting(engine.path, k, v) for k, v in keys.items() if v is not None}
    rule = parse_keys(HazardsRule, body | {"hazard": hazard}, "the setup")
    change = add_rules(engine, rule.body() | ({"id": same[-1].id} if same else {}))
    change.warnings += work.causes(work.finish(engine))
    return change


def _hazard_setting(folder: Path, key: str, value: PathName | int) -> object:
    """Returns the value to store for one key of the setup.

    Files are checked now, so that a bad one is not first noticed in an emergency.
    """
    from upriver.features.hazards import analysis
    from upriver.features.hazards.analysis.inputs import naming

    readers = {
        "needs": analysis.read_needs_profile,
        "template": analysis.check_template,
        "volcanoes": analysis.read_volcanoes,
    }
    if value == "" or isinstance(value, int) or key not in (*readers, *EXPOSURE_FILES):
        return None if value == "" else value
    if not (path := Path(value).absolute()).is_file():
        raise InputError("there is no such file", file=str(value))
    with naming(Path(value)):
        if key in readers:
            text = read_text(path)
            readers[key](text)
            return text
        analysis.check_exposure(key, path)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
