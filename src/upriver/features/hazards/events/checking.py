"""Makes the standing products again as their lineage says, and compares."""

from dataclasses import dataclass, field
from hashlib import sha256

from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events import making
from upriver.features.hazards.events.inputs import Input, Json
from upriver.features.hazards.events.making import Analysis, Made
from upriver.features.hazards.events.work import lineage_of
from upriver.features.hazards.rules import HazardsRule
from upriver.model.products import Product
from upriver.model.progress import Progress
from upriver.store import Store

_PICTURES = {"report.html"}  # Its map's pixels depend on the fonts and libraries installed.


@dataclass
class Rebuilt:
    compared: int = 0
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def rebuild(store: Store, progress: Progress) -> Rebuilt:
    """The latest layer from each file, and its analysis. Use it outside any transaction."""
    with store.reading():
        standing = {p.id: p for p in store.products.standing() if not p.error}
        layers = {p.id for p in {p.recipe: p for p in standing.values() if not p.parent}.values()}
        latest = [p for p in standing.values() if (p.parent or p.id) in layers]
        lineages = [lineage_of(store, product) for product in latest]
    result = Rebuilt()
    for done, (product, lineage) in enumerate(zip(latest, lineages, strict=True)):
        progress("Comparing products", done, len(latest))
        subject = f"the {product.kind} of {product.event}"
        if product.parent:
            made = _analyse_again(store, product, standing[product.parent], lineage)
        else:
            made = _convert_again(store, product, lineage)
        if made is None:
            result.skipped.append(f"{subject} was not compared: its exposure has changed or gone")
            continue
        result.compared += 1
        again = {(name, sha256(data).hexdigest()) for name, data in made.files.items()}
        names = sorted({name for name, _ in again ^ lineage["files"].items()} - _PICTURES)
        if made.product.error:
            result.problems.append(f"{subject} cannot be made again: {made.product.error}")
        elif names:
            result.problems.append(f"{subject} differs from a run from scratch in {names[0]}")
    return result


def _convert_again(store: Store, layer: Product, lineage: Json) -> Made:
    with store.reading():
        stream, record = store.journal.stream(layer.stream), store.journal.record(layer.record)
    return making.convert(store, Input(stream, record, layer.facts["hazard"], lineage["settings"]))


def _analyse_again(store: Store, impact: Product, layer: Product, lineage: Json) -> Made | None:
    with store.reading():
        then, files = Rulebook(store, impact.commit), store.products.read(layer)
    rules = {entry.id: entry for entry in then.of_kind(HazardsRule)}
    analysis = Analysis(store.folder.parent, [rules[used["id"]] for used in lineage["rules"]])
    try:
        if analysis.checksums(store) != lineage["exposure"]:
            return None
    except OSError:
        return None
    return making.analyse(store, layer, files, analysis)
