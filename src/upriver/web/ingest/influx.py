"""The write APIs of InfluxDB 1, 2 and 3."""

import re
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import QueryParams

from upriver.decode.lineprotocol.decoder import BadLine, bad_lines, with_precision
from upriver.decode.lineprotocol.precisions import PRECISIONS
from upriver.model.version import __version__
from upriver.service.service import Service
from upriver.web.ingest.intake import BodyIntake
from upriver.web.refusals import Refusal

MOST_LINES = 250_000
_LONGEST_SOURCE = 255
_ERRORS_SHOWN = 10
_VERSION = {"X-Influxdb-Version": f"1.8-upriver-{__version__}", "X-Influxdb-Build": "Upriver"}
_PRECISIONS_IN_FULL = {"second": "s", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
_CREATE_DATABASE = re.compile(r'\s*CREATE\s+DATABASE\s+(?:"(?:[^"\\]|\\.)++"|\w++)[\s;]*', re.I)


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    intake = BodyIntake(service, "influxdb", "/write", "lineprotocol")

    async def write(
        request: Request, source: str, usual_precision: str = "ns", *, in_part: bool = True
    ) -> Response:
        precision = request.query_params.get("precision") or usual_precision
        precision = _PRECISIONS_IN_FULL.get(precision, precision)
        if precision not in PRECISIONS:
            raise Refusal(400, f"the precision is one of {', '.join(PRECISIONS)}")
        if len(source) > _LONGEST_SOURCE or not source.isprintable():
            raise Refusal(400, f"a database's name is up to {_LONGEST_SOURCE} printable characters")
        async with intake.receiving(request) as body:
            bad = await intake.in_thread(partial(_bad_lines, precision=precision), body)
            if bad and not in_part:
                raise Refusal(400, f"nothing was written: unable to parse {_causes(bad)}")
            if body:
                await intake.store(with_precision(body, precision), source)
        if bad:  # These words tell Telegraf not to send the batch again.
            raise Refusal(400, f"partial write: unable to parse {_causes(bad)} dropped={len(bad)}")
        return Response(status_code=204, headers=_VERSION)

    @router.post("/write")
    async def write_1(request: Request) -> Response:
        given = request.query_params
        if not (database := given.get("db")):
            raise Refusal(400, "database is required")
        return await write(request, f"{database}/{given['rp']}" if given.get("rp") else database)

    @router.post("/api/v2/write")
    async def write_2(request: Request) -> Response:
        given = request.query_params
        if not (bucket := given.get("bucket")):
            raise Refusal(400, "bucket is required")
        organisation = given.get("org") or given.get("orgID")
        return await write(request, f"{bucket}@{organisation}" if organisation else bucket)

    @router.post("/api/v3/write_lp")
    async def write_3(request: Request) -> Response:
        given = request.query_params
        if not (database := given.get("db")):
            raise Refusal(400, "db is required")
        in_part = given.get("accept_partial") != "false"
        return await write(request, database, "auto", in_part=in_part)

    @router.api_route("/ping", methods=["GET", "HEAD"])
    async def ping() -> Response:
        return Response(status_code=204, headers=_VERSION)

    @router.api_route("/query", methods=["GET", "POST"])
    async def query(request: Request) -> Response:
        """Accepts the CREATE DATABASE that Telegraf sends before it writes, and does nothing."""
        async with intake.receiving(request) as body:
            form = QueryParams(body[:4096])
        if not _CREATE_DATABASE.fullmatch(request.query_params.get("q") or form.get("q", "")):
            raise Refusal(400, "InfluxQL is not supported, except for CREATE DATABASE")
        return JSONResponse({"results": [{"statement_id": 0}]}, headers=_VERSION)

    return router


def _bad_lines(body: bytes, precision: str) -> list[BadLine]:
    if body.count(b"\n") > MOST_LINES:
        raise Refusal(413, f"the body has over {MOST_LINES} lines")
    return bad_lines(body, precision)


def _causes(bad: list[BadLine]) -> str:
    return "; ".join(f"line {line}: {error}" for line, error in bad[:_ERRORS_SHOWN])
