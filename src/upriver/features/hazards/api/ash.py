"""Takes in ash falls, each with the form that describes its eruption."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver.api.ingest.delivery import Via
from upriver.api.ingest.ingesting import ingest
from upriver.api.ingest.reports import Ingested, UndecodedError
from upriver.correct.kinds import parse_rule
from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.engine.transaction import Transaction
from upriver.features.hazards.events.inputs import ASH, merged, settings_for
from upriver.features.hazards.products import finish_files
from upriver.features.hazards.rules import EruptionRule
from upriver.model.errors import FormError, InputError
from upriver.model.records import Record

if TYPE_CHECKING:
    from upriver.features.hazards.analysis import Volcano

ASH_DEVICE = "ash"


def volcanoes(engine: Engine) -> list["Volcano"]:
    """Lists the volcanoes that the ash form offers."""
    from upriver.features.hazards.analysis import read_volcanoes

    with engine.snapshot() as snapshot:
        listing = merged(settings_for(snapshot.rules, ASH), ["volcanoes"])
    return read_volcanoes(listing["volcanoes"]) if listing else []


def add_ash(
    engine: Engine, file: PathName | None, form: Mapping[str, object], via: Via | None = None
) -> Ingested:
    """Stores an ash fall with its form, and makes its layer. Raises FormError, by field.

    An unusable GeoTIFF is stored without its form. With `via`, the service does the analysis.
    """
    from upriver.features.hazards.analysis.ash import check_raster
    from upriver.features.hazards.analysis.inputs import read_input
    from upriver.features.hazards.api.ash_form import FILE, eruption_keys

    path = Path(file) if file else None
    eruption = eruption_keys(path, form, volcanoes(engine))
    assert path
    store = partial(ingest, engine, path, ASH_DEVICE, {"format": "ash"}, via=via and {path: via})
    try:
        check_raster(read_input(path))
    except InputError as error:
        # The journal would join a cut-short file, and so its form, to any that starts alike.
        with suppress(UndecodedError):
            store()
        raise FormError({FILE: error.message}) from None
    try:
        result = store(write_rules=partial(write_eruption, eruption))
    except UndecodedError as error:
        raise FormError({FILE: error.details.cause}) from None
    [report], rule = result.files, (result.unchanged or result.added)[-1]
    with engine.snapshot() as snapshot:
        stream = snapshot.record(report.record).stream
    finished = finish_files(engine, [stream], rule, analyse=not via)
    result.warnings += finished.warnings
    report.event, cause = finished.files.get(stream, (None, None))
    if cause:
        raise FormError({FILE: cause})
    return result


def write_eruption(
    keys: Mapping[str, Any], transaction: Transaction, records: list[Record]
) -> None:
    """Writes an ash fall's form as a rule. The same form twice in a row is one rule."""
    body = parse_rule({"kind": "eruption", **keys, "record": [r.id for r in records]}).body()
    earlier = list(transaction.rules_before.of_kind(EruptionRule))
    if earlier and earlier[-1].rule.body() == body:
        transaction.change.unchanged.append(earlier[-1].id)
    else:
        transaction.write_rule(body)
