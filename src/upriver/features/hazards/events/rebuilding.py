"""Makes the standing products again as their lineage says, and compares."""

from hashlib import sha256

from upriver.engine.engine import Engine
from upriver.engine.products import Rebuilt
from upriver.features.hazards.events import making
from upriver.features.hazards.events.inputs import LayerInput
from upriver.features.hazards.events.making import AnalysisPlan, NewProduct
from upriver.features.hazards.events.work import lineage_of
from upriver.features.hazards.rules import HazardsRule
from upriver.model.commits import Json
from upriver.model.products import Product

_PICTURES = {"report.html"}  # Its map's pixels depend on the fonts and libraries installed.


def rebuild(engine: Engine) -> Rebuilt:
    """Makes each file's latest layer and its analysis again, and compares them.

    Call it outside any transaction.
    """
    with engine.snapshot() as snapshot:
        standing = {p.id: p for p in snapshot.standing_products() if not p.error}
        by_recipe = {p.recipe: p for p in standing.values() if not p.parent}
        layers = {layer.id for layer in by_recipe.values()}
        latest = [p for p in standing.values() if (p.parent or p.id) in layers]
        lineages = [lineage_of(snapshot, product) for product in latest]
    result = Rebuilt()
    for done, (product, lineage) in enumerate(zip(latest, lineages, strict=True)):
        engine.progress("Comparing products", done, len(latest))
        subject = f"the {product.kind} of {product.event or f'record {product.record}'}"
        if product.parent:
            made = _analyse_again(engine, product, standing[product.parent], lineage)
        else:
            made = _convert_again(engine, product, lineage)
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


def _convert_again(engine: Engine, layer: Product, lineage: Json) -> NewProduct:
    with engine.snapshot() as snapshot:
        stream, record = snapshot.stream(layer.stream), snapshot.record(layer.record)
    return making.convert(
        engine, LayerInput(stream, record, layer.facts["hazard"], lineage["settings"])
    )


def _analyse_again(
    engine: Engine, impact: Product, layer: Product, lineage: Json
) -> NewProduct | None:
    """Repeats an analysis. Returns None if its exposure files have changed or gone."""
    with engine.snapshot() as snapshot:
        then, files = snapshot.at(impact.commit).rules, snapshot.read_product(layer)
    rules = {entry.id: entry for entry in then.of_kind(HazardsRule)}
    plan = AnalysisPlan(engine.path, [rules[used["id"]] for used in lineage["rules"]])
    try:
        if plan.checksums(engine) != lineage["exposure"]:
            return None
    except OSError:
        return None
    return making.analyse(engine, layer, files, plan)
