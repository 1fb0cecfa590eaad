"""The layers and analyses that are still to make. Any number of processes may work on them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

from upriver.engine.lineage import describe_run
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events import making
from upriver.features.hazards.events.inputs import (
    IMPACT,
    LAYER,
    Input,
    Json,
    digest,
    inputs,
    stamp,
    unsettled,
)
from upriver.features.hazards.events.making import Analysis, Made
from upriver.model.commits import Commit
from upriver.model.errors import InputError
from upriver.model.products import Product
from upriver.model.progress import Progress
from upriver.store import Store

MAKE, RECALCULATE = "hazard", "recalculate"  # the actions of commits


class Job(NamedTuple):
    """A file to convert or, given its layer, to analyse."""

    source: Input
    layer: Product | None = None
    analysis: Analysis | None = None

    @property
    def key(self) -> str:
        if not (self.layer and self.analysis):
            return self.source.recipe
        rules = [(entry.id, entry.revision) for entry in self.analysis.rules]
        return digest(self.layer.id, rules)

    def make(self, store: Store) -> Made:
        if not (self.layer and self.analysis):
            return making.convert(store, self.source)
        with store.reading():
            files = store.products.read(self.layer)
        return making.analyse(store, self.layer, files, self.analysis)

    def refuse(self, store: Store, cause: str) -> Made:
        if self.layer and self.analysis:
            return making.unanalysed(self.layer, self.analysis).refused(cause)
        return making.unconverted(store, self.source).refused(cause)


class Done(NamedTuple):
    commit: Commit
    product: Product


def waiting(store: Store, streams: Collection[int] | None = None) -> list[Job]:
    """In the order to do them: conversions, which are quick, and then the newest layers."""
    with store.reading():
        if stamp(store) is None:
            return []
        rulebook, conversions, analyses = Rulebook(store), [], []
        for source in inputs(store, rulebook, unsettled(store) if streams is None else streams):
            products = store.products.standing(source.stream.id)
            layers = [p for p in products if p.kind == LAYER and p.recipe == source.recipe]
            if not layers:
                conversions.append(Job(source))
                continue
            tried = [p for p in products if p.parent == layers[-1].id]
            analysis = Analysis.of(store, rulebook, layers[-1])
            if analysis and all(p.error and p.recipe != analysis.recipe for p in tried):
                analyses.append(Job(source, layers[-1], analysis))
    return conversions + analyses[::-1]


def each_waiting(store: Store, streams: Collection[int] | None = None) -> Iterator[Job]:
    """Until none is left. A file that arrives meanwhile goes before a backlog of analyses."""
    given = set[str]()  # An exposure file that is being copied in would fail again and again.
    while jobs := [job for job in waiting(store, streams) if job.key not in given]:
        before = stamp(store)
        for job in jobs:
            given.add(job.key)
            yield job
            if stamp(store) != before:
                break


def finish(
    store: Store,
    author: str,
    progress: Progress,
    streams: Collection[int] | None = None,
    *,
    analyse: bool = True,
) -> list[Done]:
    done = []
    for job in each_waiting(store, streams):
        if job.layer and not analyse:
            break
        progress(f"{'Analysing' if job.layer else 'Converting'} {job.source.stream.name}", 0, 0)
        done.append(keep(store, author, job, job.make(store)))
    return [each for each in done if each.commit.summary]


def causes(done: list[Done]) -> list[str]:
    return [each.commit.summary for each in done if each.commit.summary and each.product.error]


def keep(store: Store, author: str, job: Job, made: Made) -> Done:
    """Commits nothing if another process has done the job, or the rules have changed it."""
    source = job.source
    with store.committing(MAKE, author) as commit:
        if job.key in (other.key for other in waiting(store, [source.stream.id])):
            outdated = [
                product
                for product in store.products.standing(source.stream.id)
                if product.kind == LAYER and product.facts["eruption"] in (0, source.eruption)
                if product.recipe != source.recipe
            ]
            store.products.withdraw(outdated, commit.id)
            _add(store, commit, [made])
            commit.summary = _summary(made.product, source.stream.name)
    return Done(commit, made.product)


def recalculate(store: Store, author: str, event: str, sources: Sequence[Input]) -> Commit:
    """New versions of all of an event's products in one commit, or on a refusal none."""
    with store.reading():
        rulebook, rules = Rulebook(store), store.history.rules_version()
    all_made = []
    for source in sources:
        all_made.append(layer := making.convert(store, source))
        if analysis := Analysis.of(store, rulebook, layer.product):
            all_made.append(making.analyse(store, layer.product, layer.files, analysis))
    if causes := [made.product.error for made in all_made if made.product.error]:
        raise InputError(f"{event} was not recalculated: {causes[0]}")
    with store.committing(RECALCULATE, author) as commit:
        now = inputs(store, rulebook, [source.stream.id for source in sources])
        gone = {source.recipe for source in sources} - {source.recipe for source in now}
        if gone or store.history.rules_version() != rules:
            raise InputError(f"{event} or a rule changed during the recalculation; try again")
        _add(store, commit, all_made)
        commit.summary = f"{event}: {', '.join(made.product.kind for made in all_made)}"
    return commit


def undo(store: Store, undone: Commit, commit: int) -> bool:
    """Withdraws a recalculation, so that the versions before it stand again."""
    if undone.action not in (MAKE, RECALCULATE):
        return False
    made = [product for product in store.products.standing() if product.commit == undone.id]
    if made and undone.action == MAKE:
        stored = store.journal.record(made[0].record).commit
        raise InputError(
            f"commit {undone.id} only derives from a file; to withdraw the file with its "
            f"products, undo commit {stored}"
        )
    store.products.withdraw(made, commit)
    return bool(made)


def refusals(store: Store) -> list[Product]:
    """Files that gave no layer, and layers whose last analysis failed."""
    standing = store.products.standing()
    layers = {p.recipe: p for p in standing if p.kind == LAYER}
    impacts = {p.parent: p for p in standing if p.kind == IMPACT}
    latest = (impacts.get(layer.id, layer) for layer in layers.values())
    return [product for product in latest if product.error]


def retry_refusals(store: Store, author: str, streams: Collection[int]) -> None:
    """A newer Upriver, or more memory, may get through where the last attempt did not."""
    with store.committing(MAKE, author) as commit:
        if refused := [product for product in refusals(store) if product.stream in streams]:
            store.products.withdraw(refused, commit.id)
            commit.summary = f"refusals to try again: {len(refused)}"


def lineage_of(store: Store, product: Product) -> Json:
    run = store.history.lineage(store.history.commit(product.commit).run or "")
    [own] = [entry for entry in run["products"] if entry["id"] == product.id]
    return {"run": run["id"], "created_at": run["created_at"], "program": run["program"], **own}


def _add(store: Store, commit: Commit, all_made: list[Made]) -> None:
    listed: list[Json] = []
    for made in all_made:
        product = made.product
        if product.kind == IMPACT and not product.parent:  # Its layer is in this commit too.
            product = product._replace(parent=listed[-1]["id"])
        product = store.products.add(product, made.files, commit.id)
        about = {key: getattr(product, key) for key in ("id", "kind", "event", "parent", "error")}
        files = {file.name: file.sha256 for file in store.products.files(product)}
        listed.append(about | made.lineage | {"files": files})
    commit.run = str(uuid4())
    steps = dict.fromkeys(entry["kind"] for entry in listed)
    store.history.add_run(
        commit.run, describe_run(commit.run, commit, steps) | {"products": listed}
    )


def _summary(product: Product, file: str) -> str:
    if product.error:
        return f"no {product.kind} for {product.event or file}: {product.error}"
    if product.kind == LAYER and not product.facts["important"]:
        return f"no flood in {file}"
    return f"{product.event}: {product.kind}"
