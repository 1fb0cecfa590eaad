"""Converts and analyses stored files. Both are slow, so they run outside any transaction."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

from upriver.engine.attachments import find_attachment
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.comcat.documents import Quake
from upriver.features.hazards.events.catalog import LISTING
from upriver.features.hazards.events.inputs import (
    DETAIL,
    EARTHQUAKE,
    FLOOD,
    IMPACT,
    LAYER,
    LayerInput,
    digest,
    merged,
    settings_for,
)
from upriver.features.hazards.exposure_files import parts_of
from upriver.features.hazards.limits import LARGEST_INPUT
from upriver.features.hazards.rules import ANALYSIS_KEYS, EXPOSURE_FILES, HazardsRule
from upriver.model.commits import Json
from upriver.model.errors import InputError, UpriverError
from upriver.model.products import Product
from upriver.model.rules import Revision
from upriver.model.times import MILLISECOND

if TYPE_CHECKING:
    from upriver.features.hazards.analysis import Layer

log = logging.getLogger(__name__)

SUMMARY = "analysis_summary.json"

_HEADLINE = ("overlap", "message", "notes", "total_affected", "displaced", "fatalities")


@dataclass
class NewProduct:
    """A product that is not stored yet."""

    product: Product
    lineage: Json
    files: dict[str, bytes] = field(default_factory=dict)

    def refused(self, cause: str) -> "NewProduct":
        """Marks the product as failed, and drops its files."""
        self.product, self.files = self.product.failed(cause), {}
        return self


@dataclass
class AnalysisPlan:
    """The analysis that the rules ask for of one layer."""

    folder: Path
    rules: list[Revision[HazardsRule]]

    @classmethod
    def of(cls, snapshot: Snapshot, layer: Product) -> "AnalysisPlan | None":
        """Returns a layer's plan, or None if it shows no hazard or there is nothing to count."""
        facts = layer.facts
        if not facts.get("important"):
            return None
        rules = settings_for(snapshot.rules, facts["hazard"], facts["device"], facts["time"])
        counts = merged(rules, ("population", "buildings", "places"))
        return cls(snapshot.path, rules) if counts else None

    @property
    def settings(self) -> Json:
        return merged(self.rules, ANALYSIS_KEYS)

    @property
    def paths(self) -> dict[str, Path]:
        named = merged(self.rules, EXPOSURE_FILES)
        return {key: find_attachment(self.folder, name) for key, name in named.items()}

    @property
    def recipe(self) -> str:
        """A digest that changes with a rule or an exposure file, so a failure is tried again."""
        return digest(self.settings, [*map(_state_of, self.paths.values())])

    def checksums(self, engine: Engine) -> list[Json]:
        return [
            {"exposure": key, "file": part.name, "sha256": _checksum(engine, part)}
            for key, path in self.paths.items()
            for part in parts_of(path)
        ]


def blank_layer(engine: Engine, source: LayerInput) -> NewProduct:
    """Returns a layer's product and lineage, without files."""
    stream, record = source.stream, source.record
    facts = {"hazard": source.hazard, "device": stream.device, "eruption": source.eruption}
    with engine.snapshot() as snapshot:
        records = [r for r in snapshot.records_of(stream.id) if r.number <= record.number]
    listed = [{"record": r.id, "sha256": r.sha256.hex(), "name": stream.name} for r in records]
    product = Product(LAYER, None, stream.id, record.number, source.recipe, facts)
    return NewProduct(product, {"records": listed, "settings": source.settings})


def convert(engine: Engine, source: LayerInput) -> NewProduct:
    """Makes a layer from a stored file. A dry reply or a ComCat detail gives only facts."""
    made, blocks, size = blank_layer(engine, source), [], 0

    with engine.snapshot() as snapshot:
        numbers = [snapshot.record(part["record"]).number for part in made.lineage["records"]]
        for block in (block for number in numbers for block in snapshot.raw(number)):
            blocks.append(block)
            size += len(block)
            if size > LARGEST_INPUT:
                break  # That is enough for the conversion to refuse it.
    with _noting_refusal(made):
        if source.settings == DETAIL:
            quake = Quake.parse(b"".join(blocks))
            listing = quake.listing() | {"updated": quake.properties.updated * MILLISECOND}
            made.product = made.product._replace(facts=made.product.facts | {LISTING: listing})
            return made
        layer = _layer(b"".join(blocks), source.hazard, source.settings)
        made.files = layer.files() if layer.important else {}
        facts = made.product.facts | {
            "time": layer.time,
            "issued": layer.issued or layer.time,
            "source_type": source.settings.get("source_type"),
            "important": layer.important,
            "file": layer.name,
            "title": layer.keywords["title"],
            "keywords": layer.event,
            "notes": layer.notes,
        }
        made.product = made.product._replace(event=layer.event_id, facts=facts)
    return made


def blank_impact(layer: Product, plan: AnalysisPlan) -> NewProduct:
    """Returns an impact's product and lineage, without files."""
    product = Product(
        IMPACT, layer.event, layer.stream, layer.record, plan.recipe, {}, parent=layer.id
    )
    texts = ("needs", "template")  # These are long, and are in the rules.
    lineage = {
        "rules": [{"id": entry.id, "revision": entry.revision} for entry in plan.rules],
        "settings": {key: value for key, value in plan.settings.items() if key not in texts},
    }
    return NewProduct(product, lineage)


def analyse(
    engine: Engine, layer: Product, files: Mapping[str, bytes], plan: AnalysisPlan
) -> NewProduct:
    """Makes the impact of a layer, given the layer's files."""
    from upriver.features.hazards import analysis
    from upriver.features.hazards.analysis.needs import BNPB

    made, settings = blank_impact(layer, plan), plan.settings
    with _noting_refusal(made):
        impact = analysis.analyse(
            load_layer(layer, files),
            analysis.Exposure(**plan.paths, area_name=settings.get("area_name")),
            needs=analysis.read_needs_profile(settings["needs"]) if "needs" in settings else BNPB,
            **merged(plan.rules, ["fatality_model"]),
        )
        # Only after the files have proved to be exposures: a rule can name any file, and the
        # checksum of a password file would give the password away.
        made.lineage["exposure"] = plan.checksums(engine)
        impact.notes[:0] = layer.facts["notes"]
        made.files = analysis.impact_files(impact, settings.get("template"))
        summary = json.loads(made.files[SUMMARY])
        made.product = made.product._replace(facts={key: summary.get(key) for key in _HEADLINE})
    return made


def load_layer(layer: Product, files: Mapping[str, bytes]) -> "Layer":
    from upriver.features.hazards import analysis

    name = layer.facts["file"]
    return analysis.load_layer(name, files[name], files[str(Path(name).with_suffix(".xml"))])


def _layer(data: bytes, hazard: str, settings: Json) -> "Layer":
    from upriver.features.hazards import analysis
    from upriver.features.hazards.analysis.ash import check_raster

    if hazard == EARTHQUAKE:
        return analysis.convert_earthquake(data, **settings)
    if hazard == FLOOD:
        return analysis.convert_flood(data, **settings)
    if not settings:
        check_raster(data)
        raise InputError("an ash fall needs its volcano and time; send it with the ash form")
    form = dict(settings)
    place = {key.name: form.pop(key.name, None) for key in fields(analysis.Volcano)[1:]}
    volcano = analysis.Volcano(form.pop("volcano"), **place)
    return analysis.convert_ash(data, analysis.Eruption(volcano, **form))


@contextmanager
def _noting_refusal(made: NewProduct) -> Iterator[None]:
    """Records a failure as the product's error, so that the jobs after it still run."""
    try:
        yield
        return
    except InputError as refusal:
        cause: str = refusal.details.message()
    except UpriverError:
        raise  # The store or the installation is at fault, so the work is still to do.
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Exception as fault:
        log.debug("making a %s failed", made.product.kind, exc_info=True)
        cause = f"Upriver failed on it ({fault!r}); please report it"
    made.refused(cause)


def _state_of(path: Path) -> str:
    """Returns a text that changes when the file does. It is empty if there is no file."""
    try:
        about = path.stat()
    except OSError:
        return ""
    return f"{about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"


def _checksum(engine: Engine, path: Path) -> str:
    """Returns a file's SHA-256.

    It is cached, since reading a national raster takes longer than the analysis.
    """
    name, state = f"checksum of {path}", _state_of(path)
    if (known := engine.bookmarks.get(name, state)) is None:
        with path.open("rb") as file:
            known = hashlib.file_digest(file, "sha256").hexdigest()
        engine.bookmarks.put(name, state, known)
    return str(known)
