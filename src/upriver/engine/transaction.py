"""The only way to change a workspace: write, validate, derive, guard, and commit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any
from uuid import uuid4

from upriver import registries
from upriver.correct.kinds import parse_rule
from upriver.engine import folder
from upriver.engine.approvals import holding
from upriver.engine.approvals.refusing import refuse_approved_ranges
from upriver.engine.change import Change
from upriver.engine.lineage import Lineage, describe_run
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.meaning.units import UnitBook
from upriver.engine.planning.replanning import changed_rules
from upriver.engine.planning.rulebook import Rulebook, StreamRules
from upriver.engine.planning.visits import visit_warnings
from upriver.engine.processing import LocalExecutor, Processing, process, selected_devices
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.advice import refusals
from upriver.engine.streams.counting import ReadingCounts, count_readings
from upriver.engine.streams.decoding import retry
from upriver.engine.streams.intake import Decoded, TrialIntake
from upriver.engine.streams.moves import Move, find_moves, move_warnings
from upriver.engine.streams.stream_reader import StreamReader
from upriver.engine.validation import rule_checks, side_effects
from upriver.engine.validation.rating_checks import rating_warnings
from upriver.engine.validation.stacking import refuse_repeats
from upriver.engine.validation.unit_checks import UnitChange, unit_changes, units_in_doubt
from upriver.model.approvals import APPROVAL
from upriver.model.commits import TICK, Commit, Json, StoredRule
from upriver.model.errors import InputError, UpriverError
from upriver.model.products import Product
from upriver.model.progress import Progress, silent
from upriver.model.proposals import StoredProposal
from upriver.model.records import Opener, Origin, Record, Screen, Stream
from upriver.model.registry import Hooks
from upriver.model.spans import Span
from upriver.store import Store

_HELD = " (held where approved)"

_Collectors = Mapping[str, Mapping[str, Any]]
_RULE_WARNINGS = Hooks[
    Callable[[Rulebook, Collection[int], _Collectors], Iterable[tuple[int, str]]]
](registries.RULE_WARNINGS)


class Transaction(Snapshot):
    """A commit in the making. It reads its own writes.

    No rule is committed without being validated and applied. Whichever of the two the caller has
    not asked for is done at the end.
    """

    def __init__(self, store: Store, commit: Commit, change: Change, progress: Progress) -> None:
        super().__init__(store)
        self.change = change
        self.moves: list[Move] = []  # of stored readings in time, by the last `derive`
        self.decoded = Decoded()  # by the last `derive`
        self.decodes_messages = True  # that live collectors stored and nobody has decoded
        self.compares_held = commit.action != TICK  # or else only notes where something may be
        self.proposer: str | None = None  # The rules are hers, and the author reviews them.
        self._commit, self._progress = commit, progress
        self._is_validated = self._is_derived = True  # of the rules written so far
        self._savepoints = 0
        # What catching up with other writers needs to know.
        self._restarted: set[int] = set()  # the streams that it decoded from their start
        self._lineage: Lineage | None = None
        self._tells_effects = False

    @property
    def id(self) -> int:
        """The number that the commit will have."""
        return self._commit.id

    @property
    def action(self) -> str:
        """What kind of commit it is, such as `ingest`."""
        return self._commit.action

    @property
    def author(self) -> str:
        """Who makes the commit."""
        return self._commit.author

    @property
    def summary(self) -> str:
        """The commit's line in the log. Without one, nothing is committed."""
        return self._commit.summary

    @summary.setter
    def summary(self, text: str) -> None:
        self._commit.summary = text

    @property
    def has_run(self) -> bool:
        """Whether it has decoded, derived or made anything."""
        return self._commit.run is not None

    @cached_property
    def rules_before(self) -> Rulebook:
        """The rules as the transaction found them."""
        return Rulebook(self._store, self.id - 1)

    @cached_property
    def rules(self) -> Rulebook:
        """The rules with those written so far."""
        return Rulebook(self._store) if self.written_rules() else self.rules_before

    @property
    def _meanings(self) -> MeaningBook:  # not cached, since its writes change them
        return MeaningBook(self._store, self.rules, None, self._store.history.format_of(self.id))

    def unit_changes(self, tracks: Iterable[int]) -> list[UnitChange]:
        """Lists those of some tracks' channels whose rules it has given another unit."""
        return [*unit_changes(self._store, self.rules, self.id, tracks)]

    def refuse_unit_changes(self, tracks: Iterable[int]) -> None:
        """Raises if it has given the rules on any of some tracks' channels another unit."""
        for changed in self.unit_changes(tracks):
            raise InputError(f"nothing was changed: with this, {changed}", code="unit_changes")

    def units_in_doubt(self, tracks: Iterable[int]) -> list[str]:
        """Says which rules on some tracks' channels may expect another unit than they get."""
        return [*units_in_doubt(self._store, self.rules, tracks)]

    def written_rules(self) -> list[StoredRule]:
        """Lists the revisions of rules that it has written so far."""
        return self.revisions_between(self.id - 1, self.id)

    # Writing

    def write_rule(
        self,
        body: Json | None,
        *,
        rule: int | None = None,
        note: str | None = None,
        origin: Json | None = None,
        author: str | None = None,
        reviewer: str | None = None,
    ) -> int:
        """Adds a rule, or revises `rule`, or with no body revokes it. Returns its id.

        `author` and `reviewer` are for a revision that is not the work of the commit's author.
        """
        earlier = self.revisions(rule)[0].body if rule else None
        if APPROVAL in ((body or {}).get("kind"), (earlier or {}).get("kind")):
            which = f"rule {rule} is an approval, and only" if earlier else "only"
            raise InputError(f"{which} approving and reopening change approvals", code="approval")
        if self.proposer:
            author, reviewer = self.proposer, self.author
        return self.write_approval(
            body, rule=rule, note=note, origin=origin, author=author, reviewer=reviewer
        )

    def write_approval(
        self,
        body: Json | None,
        *,
        rule: int | None = None,
        note: str | None = None,
        origin: Json | None = None,
        author: str | None = None,
        reviewer: str | None = None,
    ) -> int:
        """Does what `write_rule` does, also to approvals. It is for `engine/approvals/` alone."""
        commit = replace(self._commit, author=author) if author else self._commit
        change = self.change
        number = self._store.rules.write(
            commit, body, rule=rule, note=note, origin=origin, reviewer=reviewer
        )
        tally = change.added if rule is None else change.revised if body else change.revoked
        tally.append(number)
        self._is_validated = self._is_derived = False
        self._forget_rules()
        return number

    def write_proposal(self, proposal: StoredProposal) -> int:
        """Stores a proposal, or with an id how it now stands. Returns its id."""
        return self._store.proposals.write(proposal, self.id)

    def add_file(
        self,
        open_file: Opener,
        origin: Origin,
        could_be: Callable[[Stream], bool] = bool,
        screen: Screen | None = None,
    ) -> Record:
        """Stores whatever is new in a file, and returns the record that holds its end.

        `could_be` tells which known streams the file may repeat or continue.
        """
        return self._store.journal.deliver(open_file, origin, self.id, could_be, screen)

    def retry_decoding(self, stream: int) -> None:
        """Makes the next `derive` try the records that a stream failed on again."""
        retry(self._store, stream)

    def add_product(self, product: Product, files: Mapping[str, bytes]) -> Product:
        """Stores a product with its files, and returns it with its id."""
        return self._store.products.add(product, files, self.id)

    def withdraw_products(self, products: Iterable[Product]) -> None:
        """Withdraws products, with all that was made from them."""
        self._store.products.withdraw(products, self.id)

    def add_run(self, steps: Iterable[str], lineage: Json) -> None:
        """Records the lineage of work that `derive` did not do, such as making products."""
        run = self._commit.run = str(uuid4())
        self._store.history.add_run(run, describe_run(run, self._commit, steps) | lineage)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undoes just the writes inside it on an exception. Nothing may be derived inside it."""
        tallies = (self.change.added, self.change.revised, self.change.revoked)
        lengths, state = [len(tally) for tally in tallies], (self._is_validated, self._is_derived)
        self._savepoints += 1
        try:
            with self._store.database.savepoint():
                yield
        except BaseException:
            for tally, length in zip(tallies, lengths, strict=True):
                del tally[length:]
            self._is_validated, self._is_derived = state
            self._forget_rules()
            raise
        finally:
            self._savepoints -= 1

    # Validating

    def try_decoding(self, stream: Stream, rules: StreamRules) -> tuple[bool, Span | None]:
        """Tells whether a stream can be read under some rules, and where its readings would lie."""
        intake = TrialIntake(self._store, self.rules_before, stream)
        intake.rules = rules
        is_read = StreamReader(self._store, stream, intake, stream.last_record, None).read(silent)
        return is_read, intake.placed

    def refuse_conflicts(self, rules: Collection[int]) -> None:
        """Raises if any of these rules overlaps another calibration or closes a cycle."""
        rule_checks.refuse_conflicts(self._store, self.rules, rules)

    # Deriving

    def derive(
        self,
        *,
        pending: bool = True,
        again: Mapping[str, Span] | None = None,
        restart: Iterable[int] = (),
        executor: LocalExecutor | None = None,
    ) -> Processing:
        """Brings readings and values up to date with what has been written.

        Without `pending`, records that were never decoded stay so. `again` has ranges to compute
        even if nothing changed, by device, and `restart` has streams to decode from their start.
        """
        assert not self._savepoints, "a savepoint cannot take derived rows back"
        done = process(
            self._store,
            self._commit,
            self.rules_before,
            pending=pending,
            messages=self.decodes_messages,
            again=again,
            restart=restart,
            progress=self._progress,
            executor=executor,
        )
        self.rules, self._is_derived = done.rulebook, True
        self._restarted |= done.restarted
        self._lineage = done.lineage if self._commit.run == done.lineage.id else self._lineage
        self.decoded, self.moves = done.decoded, find_moves(done)
        self.change.warnings += move_warnings(done, self.moves)
        if self.written_rules():
            for maker in PRODUCT_MAKERS:
                maker.withdraw_orphans(self)
        return done

    def count_readings(self, records: Iterable[Record]) -> dict[int, ReadingCounts]:
        """Tells what the last `derive` did to the readings of some records' files, by stream."""
        return count_readings(self._store, self.id, self.decoded, records)

    def apply_rules(
        self,
        *,
        stack: bool = False,
        returning_to: Rulebook | None = None,
        check_names: bool = True,
        may_be_held: bool = False,
        pending: bool = False,
    ) -> None:
        """Validates the rules written so far, derives their values, and tells `change` the effect.

        `stack` lets a rule repeat or spoil others. An undo gives the rules it is `returning_to`:
        what they stacked may be stacked again, and what they could not read may be unread again.
        With `check_names` it warns of devices and channels that match nothing.
        A rule that names an approved range is refused, unless nobody is there to be told: then
        it `may_be_held`. With `pending` it also decodes the records that wait.
        """
        change, written = self.change, [*self.change.added, *self.change.revised]
        if not (may_be_held or returning_to):
            refuse_approved_ranges(self._store, self.rules_before, self.rules, written)
        self._validate(stack=stack, stacked_in=returning_to or self.rules_before)
        store, before, is_asked = self._store, self.rules_before, not (stack or may_be_held)
        if is_asked:
            is_undo = returning_to is not None
            side_effects.refuse_other_units(store, self.id, self.rules, change, is_undo=is_undo)
        if is_asked and not returning_to:
            side_effects.refuse_edited_copies(before, self.rules, change)
        with nullcontext(LocalExecutor()) if pending else self._executor() as executor:
            done = self.derive(pending=pending, executor=executor)
        if written and not returning_to:
            done.refuse_losses()
        self.refuse_conflicts(written)
        self.refuse_unit_changes(done.decoded.dirty)
        if is_asked and not returning_to:
            side_effects.refuse_drifts_under_visits(store, before, self.rules, {*written})
        change.warnings += self._warnings_about(written if check_names else ())
        surprises = rating_warnings(self._store, self.rules, {*written})
        change.warnings += [f"rule {rule}: {warning}" for rule, warning in surprises]
        change.warnings += visit_warnings(UnitBook(self._store, self.rules), written)
        change.warnings += [*done.notices, *refusals(self, done.decoded.readings)]
        self._progress("Comparing", 0, 0)
        change.effects, self._tells_effects = executor.effects(done), True
        if is_asked and not returning_to:
            side_effects.refuse_passing_failures(self.rules, change)
        change.events = [each for maker in PRODUCT_MAKERS for each in maker.effects(self, self.id)]

    def _finish(self) -> None:
        if not self._is_derived:
            self.apply_rules()
        elif not self._is_validated:
            self._validate(stack=False, stacked_in=self.rules_before)
            self.refuse_conflicts([*self.change.added, *self.change.revised])

    def _note_held(self) -> None:
        """Records what approvals hold back of the commit, and tells `change`."""
        store, commit = self._store, self._commit
        if not self.compares_held:
            holding.record_touched(store, commit)
        elif store.approvals.devices():
            reached = selected_devices(store, changed_rules(store, self.id - 1, self.id))
            self.change.held = holding.record_held(store, commit, reached)
            commit.summary = commit.summary.removesuffix(_HELD) + _HELD * bool(self.change.held)

    def _validate(self, *, stack: bool, stacked_in: Rulebook) -> None:
        if not stack:
            written = [*self.change.added, *self.change.revised]
            refuse_repeats(self._store, stacked_in, self.rules, written)
        renames = (r.body for r in self.written_rules() if r.body and "rename" in r.body)
        rule_checks.refuse_mixing(self._store, self.rules_before, map(parse_rule, renames))
        self._is_validated = True

    def _warnings_about(self, rules: Collection[int]) -> list[str]:
        try:
            entries = folder.read_settings(self.path).get("collect", {})
        except UpriverError:  # Faults in the settings are for the service to report.
            entries = {}
        collectors = {name: keys for name, keys in entries.items() if isinstance(keys, dict)}
        devices = {name: str(keys.get("device", "")) for name, keys in collectors.items()}
        found = [*rule_checks.warnings_about(self._store, self.rules, rules, devices)]
        for find in _RULE_WARNINGS:
            found += find(self.rules, rules, collectors)
        return [f"rule {rule}: {warning}" for rule, warning in found]

    @contextmanager
    def _executor(self) -> Iterator[LocalExecutor]:
        """Gives the cluster in the settings, if there is one and it is up, or else this thread."""
        with ExitStack() as stack:
            executor = LocalExecutor()
            try:
                serve = folder.read_settings(self.path).get("serve", {})
                if "cluster" in serve and not self.change.dry_run:
                    from upriver.engine.cluster.client import Cluster
                    from upriver.engine.cluster.executor import ClusterExecutor

                    on_cluster = ClusterExecutor(self._store, self._progress)
                    workers = stack.enter_context(closing(Cluster(str(serve["cluster"]))))
                    workers.require_workers()
                    executor = stack.enter_context(on_cluster.using(workers))
            except UpriverError as error:
                self.change.warnings.append(f"the values were computed on this machine: {error}")
            yield executor

    def _move_after(self, head: int) -> None:
        """Becomes the commit after another one, and forgets what it has read."""
        self._commit.id = head + 1
        for name in [*vars(self)]:
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)

    def _forget_rules(self) -> None:
        vars(self).pop("rules", None)
        self._store.approvals.forget()
