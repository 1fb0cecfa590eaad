"""Finds and does the jobs of making layers and impacts. Several processes may do so at once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from upriver.engine.change import Change
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.features.hazards.events import making
from upriver.features.hazards.events.catalog import LISTING
from upriver.features.hazards.events.inputs import (
    IMPACT,
    LAYER,
    LayerInput,
    digest,
    files_to_check,
    inputs,
    inputs_version,
)
from upriver.features.hazards.events.making import AnalysisPlan, NewProduct
from upriver.model.commits import Commit, Json
from upriver.model.errors import InputError, details_of
from upriver.model.products import Product

MAKE, RECALCULATE = "hazard", "recalculate"  # the actions of commits


class HazardJob(NamedTuple):
    """A file to convert or, given its layer, to analyse."""

    source: LayerInput
    layer: Product | None = None
    plan: AnalysisPlan | None = None

    @property
    def key(self) -> str:
        """A digest that identifies the job across processes."""
        if not (self.layer and self.plan):
            return self.source.recipe
        rules = [(entry.id, entry.revision) for entry in self.plan.rules]
        return digest(self.layer.id, rules)

    def make(self, engine: Engine) -> NewProduct:
        if not (self.layer and self.plan):
            return making.convert(engine, self.source)
        with engine.snapshot() as snapshot:
            files = snapshot.read_product(self.layer)
        return making.analyse(engine, self.layer, files, self.plan)

    def refuse(self, engine: Engine, cause: str) -> NewProduct:
        if self.layer and self.plan:
            return making.blank_impact(self.layer, self.plan).refused(cause)
        return making.blank_layer(engine, self.source).refused(cause)


class JobResult(NamedTuple):
    """The commit and the product that a job gave."""

    commit: int | None  # None if the job had become needless
    summary: str
    product: Product


def waiting(snapshot: Snapshot, streams: Collection[int] | None = None) -> list[HazardJob]:
    """Lists the jobs in the order to do them: the quick conversions, then the newest layers."""
    if inputs_version(snapshot) is None:
        return []
    conversions, analyses = [], []
    chosen = files_to_check(snapshot) if streams is None else streams
    for source in inputs(snapshot, snapshot.rules, chosen):
        products = snapshot.standing_products(source.stream.id)
        layers = [p for p in products if p.kind == LAYER and p.recipe == source.recipe]
        if not layers:
            conversions.append(HazardJob(source))
            continue
        tried = [p for p in products if p.parent == layers[-1].id]
        plan = AnalysisPlan.of(snapshot, layers[-1])
        if plan and all(p.error and p.recipe != plan.recipe for p in tried):
            analyses.append(HazardJob(source, layers[-1], plan))
    return conversions + analyses[::-1]


def each_waiting(engine: Engine, streams: Collection[int] | None = None) -> Iterator[HazardJob]:
    """Yields jobs until none is left. A file that arrives meanwhile goes before old analyses."""
    given = set[str]()  # An exposure file that is being copied in would fail again and again.
    while True:
        with engine.snapshot() as snapshot:
            jobs = [job for job in waiting(snapshot, streams) if job.key not in given]
            before = inputs_version(snapshot)
        if not jobs:
            return
        for job in jobs:
            given.add(job.key)
            yield job
            with engine.snapshot() as snapshot:
                if inputs_version(snapshot) != before:
                    break


def finish(
    engine: Engine, streams: Collection[int] | None = None, *, analyse: bool = True
) -> list[JobResult]:
    """Does the jobs that wait, each in a commit of its own."""
    done = []
    for job in each_waiting(engine, streams):
        if job.layer and not analyse:
            break
        task = "Analysing" if job.layer else "Converting"
        engine.progress(f"{task} {job.source.stream.name}", 0, 0)
        done.append(commit_result(engine, job, job.make(engine)))
    return [each for each in done if each.commit]


def causes(done: list[JobResult]) -> list[str]:
    """Returns the reason of each job that failed."""
    return [each.summary for each in done if each.commit and each.product.error]


def commit_result(engine: Engine, job: HazardJob, made: NewProduct) -> JobResult:
    """Commits a job's result, unless another process has done it or the rules have changed it."""
    source, change = job.source, Change()
    with engine.transaction(MAKE, change, exclusive=True) as transaction:
        if job.key in (other.key for other in waiting(transaction, [source.stream.id])):
            outdated = [
                product
                for product in transaction.standing_products(source.stream.id)
                if product.kind == LAYER and product.facts["eruption"] in (0, source.eruption)
                if product.recipe != source.recipe
            ]
            transaction.withdraw_products(outdated)
            _add(transaction, [made])
            transaction.summary = _summary(made.product, source.stream.name)
    return JobResult(change.commit, change.summary, made.product)


def recalculate(engine: Engine, event: str, sources: Sequence[LayerInput]) -> Change:
    """Makes new versions of all of an event's products in one commit, or on a refusal none."""
    with engine.snapshot() as snapshot:
        rules = snapshot.rules_version()
    all_made, change = [], Change()
    for source in sources:
        all_made.append(layer := making.convert(engine, source))
        with engine.snapshot() as snapshot:
            plan = AnalysisPlan.of(snapshot, layer.product)
        if plan:
            all_made.append(making.analyse(engine, layer.product, layer.files, plan))
    if causes := [made.product.error for made in all_made if made.product.error]:
        raise InputError(f"{event} was not recalculated: {causes[0]}")
    with engine.transaction(RECALCULATE, change, exclusive=True) as transaction:
        now = inputs(transaction, transaction.rules, [source.stream.id for source in sources])
        gone = {source.recipe for source in sources} - {source.recipe for source in now}
        if gone or transaction.rules_version() != rules:
            raise InputError(f"{event} or a rule changed during the recalculation; try again")
        _add(transaction, all_made)
        transaction.summary = f"{event}: {', '.join(made.product.kind for made in all_made)}"
    return change


def undo(transaction: Transaction, undone: Commit) -> bool:
    """Withdraws a recalculation, so that the versions before it stand again."""
    if undone.action not in (MAKE, RECALCULATE):
        return False
    made = [product for product in transaction.standing_products() if product.commit == undone.id]
    if made and undone.action == MAKE:
        stored = transaction.record(made[0].record).commit
        raise InputError(
            f"commit {undone.id} only derives from a file; to withdraw the file with its "
            f"products, undo commit {stored}"
        )
    transaction.withdraw_products(made)
    return bool(made)


def refusals(snapshot: Snapshot) -> list[Product]:
    """Lists the files that gave no layer, and the layers whose last analysis failed."""
    standing = snapshot.standing_products()
    layers = {p.recipe: p for p in standing if p.kind == LAYER}
    impacts = {p.parent: p for p in standing if p.kind == IMPACT}
    latest = (impacts.get(layer.id, layer) for layer in layers.values())
    return [product for product in latest if product.error]


def retry_refusals(engine: Engine, streams: Collection[int]) -> None:
    """Makes refused files wait again. A newer Upriver, or more memory, may get through."""
    with engine.transaction(MAKE, exclusive=True) as transaction:
        if refused := [product for product in refusals(transaction) if product.stream in streams]:
            transaction.withdraw_products(refused)
            transaction.summary = f"refusals to try again: {len(refused)}"


def lineage_of(snapshot: Snapshot, product: Product) -> Json:
    """Returns a product's entry in the lineage of the run that made it."""
    run = snapshot.lineage(snapshot.commit(product.commit).run or "")
    [own] = [entry for entry in run["products"] if entry["id"] == product.id]
    return {"run": run["id"], "created_at": run["created_at"], "program": run["program"], **own}


def _add(transaction: Transaction, all_made: list[NewProduct]) -> None:
    """Stores products, and the lineage of their run."""
    listed: list[Json] = []
    for made in all_made:
        product = made.product
        if product.kind == IMPACT and not product.parent:  # Its layer is in this commit too.
            product = product._replace(parent=listed[-1]["id"])
        product = transaction.add_product(product, made.files)
        about = {key: getattr(product, key) for key in ("id", "kind", "event", "parent", "error")}
        files = {file.name: file.sha256 for file in transaction.product_files(product)}
        listed.append(about | made.lineage | {"files": files})
    transaction.add_run(dict.fromkeys(entry["kind"] for entry in listed), {"products": listed})


def _summary(product: Product, file: str) -> str:
    if product.error:
        details = details_of(product.error_message() or "")
        cause = f"no {product.kind} for {product.event or file}: {details.statement()}"
        return replace(details, cause=cause, file=None, line=None).message()
    if listing := product.facts.get(LISTING):
        return f"{listing['id']}: {'deleted from' if listing['is_deleted'] else 'listed by'} ComCat"
    if product.kind == LAYER and not product.facts["important"]:
        return f"no flood in {file}"
    return f"{product.event}: {product.kind}"
