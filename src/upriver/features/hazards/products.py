"""How hazard layers and their analyses join ingest, undo, run, status and verify."""

from collections.abc import Collection, Sequence
from pathlib import Path

from upriver.api.ingest.exclusions import include_again
from upriver.decode.decoder import HEAD_BYTES
from upriver.engine.engine import Engine
from upriver.engine.products import FinishedProducts, ProductMaker, ProductUndo, Rebuilt
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.features.hazards.events import grouping, inputs, rebuilding, resent_files, work
from upriver.features.hazards.events.effects import event_effects, new_conversions
from upriver.features.hazards.events.inputs import FLOOD, HAZARD_OF_FORMAT, LAYER, is_polled
from upriver.features.hazards.formats import FloodFormat
from upriver.features.hazards.rules import WithdrawalRule
from upriver.model.commits import Commit, StoredRule
from upriver.model.products import EventEffect, Product, Refused
from upriver.model.records import Origin, Record
from upriver.model.wording import plural


class HazardProducts(ProductMaker):
    """Makes a layer from each hazard file, and an impact from each layer."""

    formats = HAZARD_OF_FORMAT.keys()

    def is_always_new(self, path: Path, origin: Origin) -> bool:
        # A flood feed that is dry again gives the very bytes that it gave before the flood.
        if not is_polled(origin.url):
            return False
        with path.open("rb") as file:
            return FloodFormat.recognises(file.read(HEAD_BYTES))

    def finish(
        self, engine: Engine, streams: Sequence[int] | None = None, *, retry: Collection[int] = ()
    ) -> FinishedProducts:
        if retry:
            work.retry_refusals(engine, retry)
        if streams is not None:
            return finish_files(engine, streams)
        if not (done := work.finish(engine)):
            return FinishedProducts()
        made = plural(sum(not each.product.error for each in done), "hazard product")
        return FinishedProducts(done[-1].commit, f"made {made}", work.causes(done))

    def withdraw_orphans(self, transaction: Transaction) -> None:
        inputs.withdraw_orphans(transaction)

    def effects(self, snapshot: Snapshot, commit: int) -> list[EventEffect]:
        found = event_effects(snapshot, commit)
        if isinstance(snapshot, Transaction):
            found += new_conversions(snapshot, snapshot.rules_before)
        return found

    def outlasts_undo(self, revision: StoredRule, written_with: Sequence[StoredRule]) -> bool:
        has_form = any((rule.body or {}).get("kind") == "eruption" for rule in written_with)
        return has_form and resent_files.is_ash_format(revision)

    def can_undo(self, commit: Commit) -> bool:
        return commit.action == work.RECALCULATE

    def undo(self, transaction: Transaction, undone: Commit, records: list[Record]) -> ProductUndo:
        change, result = transaction.change, ProductUndo()
        # A file that an earlier undo left out comes back if one of its sendings now stands.
        files = resent_files.hazard_files_of(transaction, change.revised)
        include_again(
            transaction,
            [r for r in files if resent_files.sendings(transaction, r)],
            only_undone=True,
        )
        change.revised = [n for n in dict.fromkeys(change.revised) if n not in change.revoked]

        for record in records:
            if later := resent_files.later_sendings(transaction, record):
                name = transaction.stream(record.stream).name
                why = f"the file {name} stays, since commit {later[-1]} sent it again"
                result.kept[record.id] = why
        sent = [rule for rule in change.revoked if inputs.came_with_file(transaction, rule)]
        files = resent_files.hazard_files_of(transaction, sent)
        result.abandoned = [r for r in files if resent_files.is_abandoned(transaction, r)]
        result.has_withdrawn = work.undo(transaction, undone)
        return result

    def refused(self, snapshot: Snapshot) -> list[Refused]:
        # A refusal needs no attention once a good file has arrived at the same place.
        refusals = work.refusals(snapshot)
        sound = (
            [p for p in snapshot.standing_products() if p.kind == LAYER and p.event]
            if refusals
            else []
        )

        def is_made_good(refusal: Product) -> bool:
            url = snapshot.record(refusal.record).url
            is_feed = refusal.facts.get("hazard") == FLOOD and is_polled(url)
            later = [p for p in sound if p.record > refusal.record and refusal.kind == LAYER]
            if any(p.stream == refusal.stream for p in later):  # The rest of the file has come.
                return True
            # One path may take many events in turn, unless it names this one.
            return any(
                snapshot.record(p.record).url == url
                for p in later
                if is_feed or f"/{p.event}/" in url
            )

        return [
            Refused(
                snapshot.record(p.record).id,
                snapshot.stream(p.stream).name,
                p.event,
                p.error_message() or "",
            )
            for p in refusals
            if not is_made_good(p)
        ]

    def waiting(self, snapshot: Snapshot) -> int:
        return len(work.waiting(snapshot))

    def rebuild(self, engine: Engine) -> Rebuilt:
        return rebuilding.rebuild(engine)


HAZARD_PRODUCTS = HazardProducts()


def finish_files(
    engine: Engine, streams: Sequence[int], eruption: int | None = None, *, analyse: bool = True
) -> FinishedProducts:
    """Makes the products of some files.

    If an ash fall has several forms, `eruption` picks the one to report on.
    """
    done = work.finish(engine, streams, analyse=analyse)
    finished = FinishedProducts(
        warnings=work.causes([each for each in done if each.product.parent])
    )
    with engine.snapshot() as snapshot:
        for layer in (product for n in streams for product in snapshot.standing_products(n)):
            if layer.kind == LAYER and eruption in (None, layer.facts["eruption"]):
                event = layer.event if layer.facts.get("important") else None
                finished.files[layer.stream] = event, layer.error_message()
        if any(snapshot.rules.of_kind(WithdrawalRule)):
            finished.warnings += [
                f"event {found.id} is withdrawn, and stays so until it is brought back"
                for found in grouping.events(snapshot)
                if found.withdrawals and any(p.stream in streams for p in found.standing)
            ]
    return finished
