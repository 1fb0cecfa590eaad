"""Messages as IRD's Celery 4 takes them: pickled tasks, and a queue for each result."""

import pickle
from typing import Any, NoReturn

from celery.backends.rpc import RPCBackend
from kombu import Queue, serialization
from kombu.exceptions import ContentDisallowed

PICKLE_OUT = "pickle-out"  # a serializer

_PYTHON_2_PROTOCOL = 2
_RESULT_SECONDS = 24 * 3600  # RabbitMQ refuses a queue unless both sides give it the same expiry.


def register_pickle_out() -> None:
    """Adds a serializer that writes pickles, which is harmless, and that never reads one."""

    def write(body: object) -> bytes:
        return pickle.dumps(body, _PYTHON_2_PROTOCOL)

    def refuse(_: bytes) -> NoReturn:
        raise ContentDisallowed("a pickle is never read")

    serialization.register(PICKLE_OUT, write, refuse, "application/x-python-serialize", "binary")


class AmqpResults(RPCBackend):  # type: ignore[misc]
    """Sends each result both ways that a caller on RabbitMQ can wait for it.

    Celery's `rpc` backend reads the caller's own queue. The `amqp` backend, which IRD uses and
    Celery 5 no longer has, reads a queue that is named after the task.
    """

    def store_result(
        self,
        task_id: str,
        result: Any,
        state: str,
        traceback: str | None = None,
        request: Any = None,
        **options: Any,
    ) -> Any:
        queue = Queue(task_id.replace("-", ""), auto_delete=True, expires=_RESULT_SECONDS)
        with self.app.amqp.producer_pool.acquire(block=True) as producer:
            producer.publish(
                self._to_result(task_id, state, result, traceback, request),
                routing_key=queue.name,
                correlation_id=task_id,
                serializer="json",
                declare=[queue],
                retry=True,
                retry_policy=self.retry_policy,
            )
        return super().store_result(task_id, result, state, traceback, request, **options)
