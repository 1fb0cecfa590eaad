"""A Celery worker under the queue and task names of InaSAFE Realtime's hazard service."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from celery import Celery

from upriver.features.hazards.inasafe import messaging
from upriver.features.hazards.inasafe.client import IrdError, Notice
from upriver.features.hazards.inasafe.tasks import Converted, Tasks
from upriver.model.errors import UpriverError

log = logging.getLogger(__name__)

QUEUE = "inasafe-realtime"

_PREFIX = "realtime.tasks."
_LONGEST_PAUSE = 300  # seconds


def check_broker_connection() -> bool:
    return True


def make_app(tasks: Tasks, broker: str) -> Celery:
    messaging.register_pickle_out()
    is_amqp = broker.startswith(("amqp", "pyamqp"))
    results = f"{messaging.__name__}:AmqpResults" if is_amqp else broker
    app = Celery("upriver", broker=broker, backend=results)
    app.conf.update(
        accept_content=["json"],  # A pickle would run any code that reached the broker.
        task_serializer=messaging.PICKLE_OUT,  # for the next task of a chain, which is IRD's own
        task_default_queue=QUEUE,
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        broker_connection_retry_on_startup=True,
    )

    def inform(notice: dict[str, Any], *_: object) -> None:  # Release 0.1.0 also queued a path.
        if tasks.site:
            with tasks.site.session() as session:
                session.inform(Notice(**notice))

    inform_later = app.task(
        inform,
        name="upriver.inform_ird",
        serializer="json",
        autoretry_for=(IrdError,),
        max_retries=None,
        retry_backoff=True,
        retry_backoff_max=_LONGEST_PAUSE,
        ignore_result=True,
    )

    def register(name: str, convert: Callable[..., Converted]) -> None:
        def process(*args: Any, **kwargs: Any) -> dict[str, Any]:
            try:
                path, notice = convert(*args, **kwargs)
            except UpriverError as error:
                log.warning("%s refused: %s", name, error)
                return {"success": False, "hazard_path": None, "message": str(error)}
            if notice:
                try:
                    inform(asdict(notice))
                except IrdError as error:
                    log.warning("%s will be sent again: %s", notice.event_id, error)
                    inform_later.delay(asdict(notice))
            return {"success": True, "hazard_path": path and str(path)}

        app.task(process, name=_PREFIX + name, trail=False)

    register("earthquake.process_shake", tasks.process_shake)
    register("flood.process_flood", tasks.process_flood)
    register("ash.process_ash", tasks.process_ash)
    app.task(check_broker_connection, name=f"{_PREFIX}generic.check_broker_connection")
    return app


def run_worker(tasks: Tasks, broker: str) -> None:
    """Does tasks until SIGTERM or Ctrl-C.

    A child process does the work, so a crash costs only one task.
    """
    options = ["--concurrency=1", "--loglevel=INFO", "--without-gossip", "--without-mingle"]
    make_app(tasks, broker).worker_main(["--quiet", "worker", *options])
