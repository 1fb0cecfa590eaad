"""A client of PASTA, the service behind the Environmental Data Initiative's repository."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
from defusedxml.ElementTree import ParseError, fromstring

from upriver.clients.endpoints import is_loopback
from upriver.features.edi.credentials import Credentials
from upriver.features.edi.description import SCOPE, PackageId
from upriver.features.edi.package import Package, note_upload, uploads_of
from upriver.model.errors import InputError, UpriverError

SERVERS = {
    "staging": "https://pasta-s.lternet.edu/package",
    "production": "https://pasta.lternet.edu/package",
}
POLL_SECONDS, PATIENCE_SECONDS = 2.0, 3600.0

_MOST_FAILED_POLLS = 5
_SENDING = {"sending": True}  # Noted first, since EDI may take a package and its reply be lost.


class PastaError(UpriverError):
    """PASTA refused something, or could not be reached."""


class _Unreachable(PastaError):
    """PASTA gave no answer, or one that may differ next time."""


class _Failed(PastaError):
    """PASTA took a package, and then reported an error."""


@dataclass
class QualityFinding:
    """A warning or an error in EDI's quality report."""

    status: str  # "warn" or "error"
    check: str
    entity: str | None
    found: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.entity, self.check, self.found)))


@dataclass
class PackageEvaluation:
    """What EDI's checks found in a package, and its DOI if it was uploaded."""

    package: str
    server: str
    findings: list[QualityFinding]
    doi: str | None = None  # once it is uploaded

    @property
    def errors(self) -> list[QualityFinding]:
        return [finding for finding in self.findings if finding.status == "error"]


@contextmanager
def connected(server: str) -> Iterator["Pasta"]:
    """Yields a client for a server, which is staging, production or an address."""
    url = SERVERS.get(server, server).rstrip("/")
    is_plain = re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", url)
    is_local = bool(is_plain) and is_loopback(urlsplit(url).hostname or "")
    if not (is_local or (is_plain and url.startswith("https:"))):
        raise InputError("the server is staging, production, or a plain https:// address")
    credentials = Credentials.from_environment()
    with httpx.Client(base_url=url, timeout=60, trust_env=not is_local) as client:
        pasta, log = Pasta(client, url, credentials), logging.getLogger("httpx")
        log.addFilter(pasta.hide_key)
        try:
            pasta.sign_in()
            yield pasta
        finally:
            log.removeFilter(pasta.hide_key)


class Pasta:
    """A client of one PASTA server."""

    def __init__(self, client: httpx.Client, url: str, credentials: Credentials) -> None:
        self._client, self._url, self._credentials = client, url, credentials

    def sign_in(self) -> None:
        """Trades a user's password for the cookies of a session. An API key needs none."""
        if not self._credentials.user:
            return
        self._client.headers["Authorization"] = f"Basic {self._credentials.basic}"
        self._ask("GET", "eml")
        del self._client.headers["Authorization"]
        if not {"auth-token", "edi-token"} & {cookie.name for cookie in self._client.cookies.jar}:
            raise PastaError(f"{self._url} gave no session; {self._credentials.advice}")

    def hide_key(self, record: logging.LogRecord) -> bool:
        """Removes the key from a log record. The key is in each URL, and httpx logs those."""
        record.msg, record.args = self._credentials.hidden_in(record.getMessage()), ()
        return True

    def reserve(self, scope: str) -> PackageId:
        if not re.fullmatch(SCOPE, scope):
            raise InputError(f"{scope!r} is not a scope such as edi")
        return PackageId(scope, self._number(self._send("POST", f"reservations/eml/{scope}")), 1)

    def evaluate(self, package: Package) -> PackageEvaluation:
        if not package.is_hosted:
            raise InputError(
                "EDI downloads the files, so the package needs a `url`: add one and build it "
                "again, or upload the files by hand in EDI's portal"
            )
        transaction = self._send("POST", "evaluate/eml", package.eml)
        report = self._await(f"evaluate/report/eml/{quote(transaction, safe='')}", transaction)
        return PackageEvaluation(str(package.id), self._url, self._findings(report))

    def upload(self, package: Package) -> PackageEvaluation:
        """Evaluates a package and publishes it. After an interruption, it carries on waiting."""
        path, found = "/".join(map(str, package.id)), uploads_of(package.folder).get(self._url)
        state = found if found and found != _SENDING else self._start(package, bool(found))
        try:
            report = self._await(f"report/eml/{path}", state.get("transaction"))
        except _Failed as error:
            if state.get("repeats"):  # EDI refuses a package that it is working on.
                note_upload(package.folder, self._url, _SENDING)
                error.message += "; an earlier upload may yet succeed, so repeat the command later"
            else:
                note_upload(package.folder, self._url, None)
            raise
        doi = self._await(f"doi/eml/{path}", None)
        note_upload(package.folder, self._url, state | {"doi": doi})
        return PackageEvaluation(str(package.id), self._url, self._findings(report), doi)

    def _start(self, package: Package, may_be_sent: bool) -> dict[str, Any]:
        """Sends the package, unless it has arrived already. Returns the upload's state."""
        series = f"eml/{package.id.scope}/{package.id.number}"
        listed = self._ask("GET", series, filter="newest")
        newest = 0 if listed is None else self._number(listed)
        if newest >= package.id.revision:
            if may_be_sent:
                return {}
            raise PastaError(
                f"{self._url} has revision {newest} of this package already, and a revision "
                f"never changes; build {package.id._replace(revision=newest + 1)}"
            )
        if errors := self.evaluate(package).errors:
            raise PastaError(f"nothing was uploaded: {'; '.join(map(str, errors))}")
        verb, place = ("PUT", series) if newest else ("POST", "eml")
        note_upload(package.folder, self._url, _SENDING)
        try:
            state = {"transaction": self._send(verb, place, package.eml), "repeats": may_be_sent}
        except PastaError as error:
            if not (may_be_sent or isinstance(error, _Unreachable)):
                note_upload(package.folder, self._url, None)
            raise
        note_upload(package.folder, self._url, state)
        return state

    def _await(self, path: str, transaction: str | None) -> str:
        """Polls until `path` has an answer, or the transaction has an error."""
        deadline, failures = time.monotonic() + PATIENCE_SECONDS, 0
        errors = transaction and f"error/eml/{quote(transaction, safe='')}"
        while time.monotonic() < deadline:
            try:
                if errors and (error := self._ask("GET", errors)) is not None:
                    raise _Failed(f"EDI refused the package: {self._brief(error)}")
                if answer := self._ask("GET", path):
                    return answer
                failures = 0
            except _Unreachable:
                failures += 1
                if failures == _MOST_FAILED_POLLS:
                    raise
            time.sleep(POLL_SECONDS)
        raise PastaError("EDI is still working on the package; repeat the command later")

    def _send(self, verb: str, path: str, eml: bytes | None = None) -> str:
        if not (answer := self._ask(verb, path, eml)):
            raise PastaError(f"{self._url} did not accept {verb} {path}")
        return answer

    def _ask(self, verb: str, path: str, eml: bytes | None = None, **query: str) -> str | None:
        """Makes a request and returns its text, or None for 404, which mostly means not yet."""
        headers = {"Content-Type": "application/xml"} if eml else {}
        try:
            reply = self._client.request(
                verb, path, content=eml, headers=headers, params=query | self._credentials.query
            )
        except httpx.HTTPError as error:
            cause = self._credentials.hidden_in(str(error)) or type(error).__name__
            raise _Unreachable(f"cannot reach {self._url}: {cause}") from None
        if reply.is_success or reply.status_code == 404:
            return reply.text.strip() if reply.is_success else None
        text, status = self._brief(reply.text), reply.status_code
        hint = f"; {self._credentials.advice}" * (status in (401, 403))
        kind = _Unreachable if reply.is_server_error or status == 429 else PastaError
        raise kind(f"{self._url} answered {status} to {verb} {path}: {text}{hint}")

    def _number(self, text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise PastaError(f"{self._url} gave no number, but: {self._brief(text)}")
        return int(text)

    def _findings(self, report: str) -> list[QualityFinding]:
        try:
            root = fromstring(report)
        except (ParseError, ValueError):
            root = None
        if root is None or root.find("*/{*}qualityCheck") is None:
            raise PastaError(f"{self._url} gave no quality report, but: {self._brief(report)}")
        return [
            QualityFinding(
                status,
                check.findtext("{*}name") or check.findtext("{*}identifier", ""),
                part.findtext("{*}entityName"),
                self._brief(
                    " ".join(check.findtext(f"{{*}}{t}", "") for t in ("found", "explanation"))
                ),
            )
            for part in root
            for check in part.findall("{*}qualityCheck")
            if (status := check.findtext("{*}status", "").strip()) in ("warn", "error")
        ]

    def _brief(self, text: str) -> str:
        """Returns a server's words as they may be shown."""
        return " ".join(self._credentials.hidden_in(text).split())[:600]
