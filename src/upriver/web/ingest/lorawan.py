"""The webhooks of ChirpStack and The Things Stack."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import UUID, uuid5

from fastapi import APIRouter, Request, Response

from upriver.collect.collector import LONGEST_MESSAGE
from upriver.decode.message_parts import BadMessage, parse_json
from upriver.service.service import Service
from upriver.web.ingest.intake import BodyIntake
from upriver.web.refusals import Refusal

_EVENTS = UUID("5d1c0f0e-7b0a-4f0b-9d55-3c6f6a1e8b42")
# Either server passes the session's key on when it leaves decryption to the application.
_SESSION_KEY = re.compile(rb'("(?:app_s_key|appSKey)"\s*+:\s*+)\{[^{}]*+\}')


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    for name in ("chirpstack", "things-stack"):
        path = f"/ingest/{name}"
        router.add_api_route(
            path, _webhook(BodyIntake(service, name, path, "lorawan")), methods=["POST"]
        )
    return router


def _webhook(intake: BodyIntake) -> Callable[[Request], Awaitable[Response]]:
    async def receive(request: Request) -> Response:
        async with intake.receiving(request) as body:
            await intake.store_once(*await intake.in_thread(_prepared, body))
        return Response(status_code=204)

    return receive


def _prepared(body: bytes) -> tuple[bytes, str]:
    """Returns the event as it is stored, and a UUID that its repeats share."""
    if len(body) > LONGEST_MESSAGE:
        raise Refusal(413, f"an event is at most {LONGEST_MESSAGE} bytes")
    body = _SESSION_KEY.sub(rb"\1null", body)
    try:
        event = parse_json(body)
    except BadMessage:
        event = None
    if not isinstance(event, dict):
        raise Refusal(400, "the body is not a JSON object; set the webhook's encoding to JSON")
    return body, str(uuid5(_EVENTS, json.dumps(_identity(event), sort_keys=True)))


def _identity(event: dict[str, Any]) -> object:
    """Returns what identifies an event. It includes the payload, since counters can be reused."""
    match event:
        case {"deduplicationId": str(key), "deviceInfo": {"devEui": str(eui)}, "rxInfo": _} if key:
            return [eui.lower(), key, event.get("fCnt", 0), event.get("data")]
        case {
            "end_device_ids": {"dev_eui": str(eui)},
            "uplink_message": {"session_key_id": str(session)} as uplink,
        } if session:
            return [eui.lower(), session, uplink.get("f_cnt", 0), uplink.get("frm_payload")]
    return event
