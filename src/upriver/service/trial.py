"""Runs one collector into a temporary workspace, to show what arrives and how it would be read."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from upriver.api.connections import ArrivedRecord, latest_arrivals, without_secrets
from upriver.api.status.components import Component
from upriver.collect.polling import PollingCollector, in_brief
from upriver.engine import folder
from upriver.engine.engine import Engine
from upriver.model.descriptions import ChannelRule, DeviceRule, FileRule
from upriver.model.errors import UpriverError
from upriver.service.service import Service
from upriver.service.settings import STORE, Settings

_LOOK_SECONDS = 0.02


@dataclass
class Tried:
    """What a trial of a collector gave."""

    count: int  # of the messages or files that came
    arrivals: list[ArrivedRecord]  # the last of them, oldest first
    warning: str | None
    problems: list[str]


async def try_collector(path: Path, name: str, author: str, seconds: float, count: int) -> Tried:
    """Collects until `count` messages have come, a poll is over, or `seconds` have passed."""
    settings = Settings(path, [name])
    settings.require_kind(name, "collector")
    keys, component = settings.collector_settings[name], Component(name, "collector")
    with TemporaryDirectory(prefix="upriver-") as scratch:
        collector = settings.collectors[name].for_trial(Path(scratch, "collector"))
        workspace = folder.create(Path(scratch, "workspace"))
        _copy_reading_rules(path, workspace, keys.device)
        service = Service(Settings(workspace, [STORE]), author)
        sink = service.sink_of(component, keys)
        collecting = asyncio.ensure_future(
            collector.poll(sink) if isinstance(collector, PollingCollector) else collector.run(sink)
        )
        tasks = [collecting, asyncio.ensure_future(service.recorder.run())]
        tasks.append(asyncio.ensure_future(_until_counted(component, count)))
        problems, warning = [], None
        try:
            done, _ = await asyncio.wait(tasks, timeout=seconds, return_when="FIRST_COMPLETED")
            warning = in_brief([problem for task in done for problem in task.result() or ()])
        except (UpriverError, OSError) as error:
            problems.append(str(error))
        finally:
            service.recorder.is_stopping = True
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await service.recorder.close()
        table = settings.tables["collect"][name]
        with Engine(workspace, author) as engine, engine.snapshot() as snapshot:
            streams = [stream for stream in snapshot.streams() if stream.holds_readings]
            hide = without_secrets(table, path)
            arrivals = latest_arrivals(snapshot, streams, count, hide)[::-1]
            has_readings = bool(snapshot.devices())
    if not (problems or arrivals):
        problems.append(f"nothing came from {name}" + ("" if done else f" in {seconds:g} s"))
    elif not problems and not has_readings and any(each.cause for each in arrivals):
        problems.append(f"what came from {name} gives no readings")
    warning = warning or component.warning
    return Tried(component.messages, arrivals, warning and hide(warning), [*map(hide, problems)])


async def _until_counted(component: Component, count: int) -> None:
    while component.messages < count:
        await asyncio.sleep(_LOOK_SECONDS)


def _copy_reading_rules(source: Path, target: Path, device: str) -> None:
    """Gives a workspace the rules that say how another's new files and messages are read."""
    with Engine(source, spares_backup=True) as engine, engine.snapshot() as snapshot:
        rules = snapshot.rules
        found = [e for kind in (DeviceRule, ChannelRule, FileRule) for e in rules.of_kind(kind)]
        bodies = [e.rule.body() for e in sorted(found, key=lambda e: e.id) if not e.rule.records]
        if not rules.described_zone(device) and (zone := rules.zone_of(device)):
            bodies.append({"kind": "device", "device": device, "timezone": zone})
    with Engine(target) as engine, engine.transaction("rules add") as transaction:
        for body in bodies:
            transaction.write_rule(body)
            transaction.summary = "for a trial"
        transaction.apply_rules(stack=True, check_names=False)
