"""One poll of one collector, without a service."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from upriver.api.status import components
from upriver.collect.polling import PollingCollector
from upriver.engine.engine import Engine
from upriver.engine.products import PRODUCT_MAKERS
from upriver.model.errors import InputError, StoreError
from upriver.service.service import Service
from upriver.service.settings import STORE, Settings


@dataclass
class Collected:
    """What one poll gave."""

    count: int  # of the files or messages that held something new
    problems: list[str]


async def collect_once(folder: Path, name: str, author: str) -> Collected:
    """Polls one collector, and stores and processes what it finds."""
    settings = Settings(folder, [name, STORE])
    settings.require_kind(name, "collector")
    collector = settings.collectors[name]
    if not isinstance(collector, PollingCollector):
        raise InputError(f"{name} is not a collector that polls; `upriver serve` runs it")
    service, keys = Service(settings, author), collector.settings
    component = service.components[name]
    sink = service.sink(component, keys.url, keys.format, keys.device, keys.purpose())
    with components.claimed(service.store_folder, name):
        polling = asyncio.create_task(collector.poll(sink))
        tasks = [polling, asyncio.create_task(service.recorder.run())]
        try:
            # The recorder ends only by failing, and the poll would then wait for it for ever.
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            problems = done.pop().result() or []
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await service.recorder.close()
    with Engine(folder, author) as engine:
        for maker in PRODUCT_MAKERS:
            problems = problems + maker.finish(engine).warnings
        try:
            engine.move_to_storage()
        except StoreError as error:
            problems.append(f"new data stays on this disk for now: {error}")
    fault = service.recorder.component.error
    return Collected(component.messages, [*problems, *filter(None, [fault])])
