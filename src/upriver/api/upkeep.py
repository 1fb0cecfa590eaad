"""Runs pending work, and verifies and backs up a workspace."""

from functools import partial

from upriver.api.ranges import typed_span
from upriver.api.status.components import exclusively
from upriver.engine import upkeep
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.folder import STORE, PathName
from upriver.engine.processing import LocalExecutor, Processing
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.streams.advice import refusals
from upriver.engine.transaction import Transaction
from upriver.engine.upkeep import Verification
from upriver.model.errors import InputError, StoreError
from upriver.model.files import local_path
from upriver.model.spans import Span
from upriver.model.times import TimeLike
from upriver.model.wording import plural


def run(
    engine: Engine,
    device: str | None = None,
    *,
    start: TimeLike | None = None,
    until: TimeLike | None = None,
    decode: bool = False,
    cluster: str | None = None,
    dry_run: bool = False,
) -> Change:
    """Does any pending work, computes a device or a range again, and then makes products."""
    attempt = partial(_derive, engine, device, start, until, decode=decode, dry_run=dry_run)
    if cluster is None:
        change = attempt(LocalExecutor())
    else:
        from upriver.engine.cluster.executor import run_on_cluster

        change = run_on_cluster(engine, cluster, attempt, dry_run=dry_run)
    if dry_run:
        return change
    with engine.snapshot() as snapshot:
        retry = {stream.id for stream in snapshot.streams(device)} if decode else set()
    for maker in PRODUCT_MAKERS:
        finished = maker.finish(engine, retry=retry)
        change.warnings += finished.warnings
        change.summary = ", ".join(filter(None, (change.summary, finished.summary)))
        change.commit = finished.commit or change.commit
    return change


@repeatable
def _derive(
    engine: Engine,
    device: str | None,
    start: TimeLike | None,
    until: TimeLike | None,
    executor: LocalExecutor,
    *,
    decode: bool,
    dry_run: bool,
) -> Change:
    change = Change(dry_run=dry_run)
    with engine.changing("run", change) as transaction:
        again: dict[str, Span] = {}
        if device or start or until:
            known = {*transaction.devices(), *(stream.device for stream in transaction.streams())}
            if device and device not in known:
                raise transaction.unknown_device(device)
            for name in [device] if device else known:
                again[name] = typed_span(start, until, None, transaction.rules.zone_of(name))
        streams = transaction.streams(device) if decode else []
        restart = [stream.id for stream in streams if stream.holds_readings]
        done = transaction.derive(again=again, restart=restart, executor=executor)
        done.refuse_losses()
        change.warnings += refusals(transaction, done.decoded.readings)
        _summarise(transaction, done)
        if transaction.summary:
            change.effects = executor.effects(done)
    return change


@repeatable
def decode_files(engine: Engine) -> None:
    """Decodes the files that wait, beside a service that decodes its messages itself."""
    with engine.transaction("run") as transaction:
        transaction.decodes_messages = False
        _summarise(transaction, transaction.derive())


def _summarise(transaction: Transaction, done: Processing) -> None:
    """Gives a run its summary, if it did anything."""
    if transaction.has_run or done.decoded.readings:
        readings = plural(sum(done.decoded.readings.values()), "reading")
        transaction.summary = f"decoded {readings}, computed {plural(done.lineage.values, 'value')}"


def verify(engine: Engine, *, rebuild: bool, repair: bool, backup: PathName | None) -> Verification:
    """Checks every checksum, after a `repair` if asked. `rebuild` also derives all afresh."""
    if backup is not None and not repair:
        raise InputError(
            "a backup is only read by a repair",
            advice="add {choices}",
            setting="repair",
            choices=[True],
        )
    repairs = _repair(engine, backup) if repair else []
    result = upkeep.verify(engine, rebuild=rebuild)
    result.repairs = repairs
    if result.rebuilt_rows is not None:
        result.rebuilt_products = 0
        for maker in PRODUCT_MAKERS:
            rebuilt = maker.rebuild(engine)
            result.rebuilt_products += rebuilt.compared
            result.skipped += rebuilt.skipped
            result.problems += rebuilt.problems
    return result


def _repair(engine: Engine, backup: PathName | None) -> list[str]:
    engine.require_writable()
    with exclusively(engine.path / STORE, "a repair"):
        repairs = upkeep.repair(engine, backup)
    try:
        engine.move_to_storage()  # Thin backups read the damaged objects too.
    except StoreError as error:
        repairs.append(f"what was repaired stays on this disk for now: {error}")
    return repairs


def backup(engine: Engine, path: PathName, *, thin: bool) -> int:
    """Copies the workspace into a new folder, and returns the commit that it holds."""
    target = local_path(path).absolute()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{path} is not empty; a backup goes into a new folder")
    return upkeep.copy_workspace(engine, target, thin=thin)
