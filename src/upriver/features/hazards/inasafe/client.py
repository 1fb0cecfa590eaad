"""The REST calls that tell InaSAFE Realtime's Django site (IRD) of a hazard layer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from upriver.features.hazards.events.inputs import EARTHQUAKE, FLOOD
from upriver.model.commits import Json
from upriver.model.errors import InputError, UpriverError
from upriver.model.files import make_folder, write_durably
from upriver.model.times import SECOND, parse_time, to_datetime, zone_info

FLOOD_SOURCES = {
    "petabencana": "PetaBencana",
    "petabencana-dev": "PetaBencana - Development API",
    "petajakarta": "PetaJakarta",
    "hazard_file": "Hazard File",
}

_SECONDS = 60
_SHAKE_ID = re.compile(r"[-_0-9]{1,50}")
_LONGEST_PLACE = 255
# The fields of IRD's records that name a file, with the name or the ending to save it under.
_EVENT_FILES = {name: f"{name}.zip" for name in ("mmi_output", "hazard_layer", "impact_layer")}
_REPORT_FILES = {
    "report_pdf": ".pdf", "report_image": ".png", "report_thumbnail": "-thumbnail.png",
    "impact_report": "-impact.pdf", "impact_map": "-map.pdf",
}  # fmt: skip


def shake_id(event_id: str) -> str:
    """Returns an earthquake's id for IRD. One that does not fit IRD's URLs breaks its pages."""
    if _SHAKE_ID.fullmatch(event_id):
        return event_id
    return f"{int(sha256(event_id.encode()).hexdigest()[:16], 16):020}"


class IrdError(UpriverError):
    """IRD cannot be reached, or refuses the login."""


class RejectedError(IrdError):
    """IRD answers, but not with success. Other events may still get through."""


@dataclass
class Notice:
    """What IRD is told of a layer. Its fields are plain JSON, so that it can wait in a queue."""

    hazard: str
    event_id: str
    time: int
    keywords: Json  # InaSAFE's extra keywords
    hazard_path: str  # as IRD sees it
    arrival: int
    flood_source: str = "petabencana"
    region: str = "Jakarta"
    is_felt: bool = False  # IRD's own mark, for an earthquake that is created again


@dataclass(frozen=True)
class IrdSite:
    """The address of an IRD site, and the login for it."""

    url: str  # of the API, such as https://example.org/realtime/api/v1/
    username: str
    password: str

    def __repr__(self) -> str:
        return self.url

    @property
    def base(self) -> httpx.URL:
        return httpx.URL(self.url.rstrip("/") + "/")

    def flood_data_url(self, event_id: str) -> str:
        """Returns the address of a flood's data. It is a page beside the API."""
        return str(self.base.join(f"../../flood/flood-data/{_part(event_id)}/"))

    @contextmanager
    def session(self) -> Iterator["IrdSession"]:
        # Over HTTPS, Django checks the referrer as well as the token.
        headers = {"Referer": str(self.base)}
        try:
            with httpx.Client(base_url=self.base, headers=headers, timeout=_SECONDS) as client:
                session = IrdSession(client)
                session.log_in(self.username, self.password)
                yield session
        except httpx.HTTPError as error:
            raise IrdError(f"cannot reach IRD: {error or type(error).__name__}") from None


class IrdSession:
    """A connection to IRD's REST API."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def log_in(self, username: str, password: str) -> None:
        page = self._client.get("auth/login/")
        if not self._token:
            raise IrdError(f"{page.url} is not IRD's login page (status {page.status_code})")
        form = {"username": username, "password": password, "csrfmiddlewaretoken": self._token}
        before = {cookie.name for cookie in self._client.cookies.jar}
        reply = self._client.post("auth/login/", data=form | {"next": str(self._client.base_url)})
        if reply.is_server_error:
            raise IrdError(f"IRD answered {reply.status_code} to the login")
        # Django answers a wrong password with 200 and the form again.
        if not (reply.is_redirect or (reply.is_success and reply.cookies.keys() - before)):
            raise IrdError(f"IRD did not accept the password of {username}")

    def inform(self, notice: Notice) -> None:
        """Tells IRD of a layer. It can be repeated. An earthquake's needs grid.xml beside it."""
        if notice.hazard == EARTHQUAKE:
            self._earthquake(notice)
        elif notice.hazard == FLOOD:
            self._flood(notice)
        else:
            name, time = notice.keywords["volcano_name"], _local(notice)
            form = {"volcano_name": name, "event_time": str(time)}
            path = f"ash/{_part(name)}/{time:%Y%m%d%H%M%S%z}/"
            self._send("PUT", path, data=form | {"hazard_path": notice.hazard_path})

    def remove(self, hazard: str, event_id: str, source_type: str | None, copies: Path) -> Json:
        """Deletes an earthquake or a flood, and returns IRD's record of it, if there was one.

        IRD deletes its reports too, which people may have uploaded. So the record and its files
        are first saved in a new folder of `copies`, and nothing is deleted if that fails.
        """
        name = f"{shake_id(event_id)}/{source_type}" if hazard == EARTHQUAKE else _part(event_id)
        path = f"{hazard}/{name}/"
        if (reply := self._client.get(path)).status_code == httpx.codes.NOT_FOUND:
            return {}
        record = _record(_check(reply), event_id)
        files = {name: self._media(url) for name, url in _files_of(record)}
        files[f"{hazard}.json"] = reply.content
        folder = copies / sha256(b"".join(files.values())).hexdigest()[:12]
        make_folder(folder)
        for name, data in files.items():
            write_durably(folder / name, data)
        self._send("DELETE", path)
        return record

    def has_ash(self, volcano: str, time: int) -> bool:
        """Tells whether IRD has an eruption. For one that it lacks, the detail's address fails."""
        for number in count(1):
            page = _record(
                _check(self._client.get("ash/", params={"page": number})), "the ash falls"
            )
            try:
                listed = [(a["volcano"]["volcano_name"], a["event_time"]) for a in page["results"]]
                times = [parse_time(t) for name, t in listed if name.lower() == volcano.lower()]
            except (LookupError, TypeError, AttributeError, InputError):
                raise RejectedError("IRD's list of ash falls cannot be read") from None
            is_listed = any(abs(each - time) < SECOND for each in times)
            if is_listed or not page.get("next"):
                break
        return is_listed

    def flood(self, event_id: str) -> Json:
        """Returns IRD's record of a flood."""
        return _record(self._send("GET", f"flood/{_part(event_id)}/"), event_id)

    def _media(self, url: str) -> bytes:
        """Downloads a file from IRD, whichever host its address names behind a proxy."""
        on_site = self._client.base_url.copy_with(raw_path=httpx.URL(url).raw_path)
        return _check(self._client.get(on_site)).content

    def _earthquake(self, notice: Notice) -> None:
        quake = {key.removeprefix("earthquake_"): fact for key, fact in notice.keywords.items()}
        name = shake_id(notice.event_id)
        place = quake["location"] or f"{quake['latitude']}, {quake['longitude']}"  # IRD needs one.
        facts = {
            "shake_id": name,
            "source_type": quake["source"],
            "hazard_path": notice.hazard_path,
            "magnitude": quake["magnitude"],
            "depth": quake["depth"],
            "time": str(_local(notice)),
            "location": {"type": "Point", "coordinates": [quake["longitude"], quake["latitude"]]},
            "location_description": place[:_LONGEST_PLACE],
        }
        if notice.is_felt:
            facts["felt"] = True
        self._put_or_post(f"earthquake/{name}/{quake['source']}/", "earthquake/", json=facts)
        # Only IRD's health page depends on this, and a repeat would restart its analysis.
        with suppress(RejectedError):
            beat = {"timestamp": f"{to_datetime(notice.arrival):%Y-%m-%d %H:%M:%S}"}
            self._send("POST", "indicator/notify_shakemap_push/", data=beat)

    def _flood(self, notice: Notice) -> None:
        form = {
            "event_id": notice.event_id,
            "hazard_path": notice.hazard_path,
            "data_source": FLOOD_SOURCES.get(notice.flood_source, notice.flood_source),
            "source": notice.flood_source,
            # The hour that its id names.
            "time": str(to_datetime(notice.time).replace(minute=0, second=0, tzinfo=UTC)),
            "interval": notice.event_id.split("-")[1],
            "region": notice.region,
        }
        self._put_or_post(f"flood/{_part(notice.event_id)}/", "flood/", data=form)

    def _put_or_post(self, path: str, collection: str, **body: Any) -> None:
        if (known := self._client.get(path)).status_code == httpx.codes.NOT_FOUND:
            self._send("POST", collection, **body)
        else:
            _check(known)
            self._send("PUT", path, **body)

    def _send(self, method: str, path: str, **body: Any) -> httpx.Response:
        headers = {"X-CSRFTOKEN": self._token}
        return _check(self._client.request(method, path, headers=headers, **body))

    @property
    def _token(self) -> str:
        """Django's current CSRF token. Logging in replaces it."""
        cookies = self._client.cookies.jar
        return next((cookie.value or "" for cookie in cookies if cookie.name == "csrftoken"), "")


def _check(reply: httpx.Response) -> httpx.Response:
    if not reply.is_success:
        is_json = "json" in reply.headers.get("content-type", "")
        call = f"{reply.request.method} {reply.url.path}"
        cause = f": {reply.text:.300}" if is_json else ""
        raise RejectedError(f"IRD answered {reply.status_code} to {call}{cause}")
    return reply


def _record(reply: httpx.Response, event_id: str) -> Json:
    with suppress(ValueError, TypeError):
        return dict(reply.json())
    raise RejectedError(f"IRD's record of {event_id} is not a JSON object")


def _files_of(record: Json) -> Iterator[tuple[str, str]]:
    """Yields a name and the URL of each file that can have been uploaded for an event."""
    for field, name in _EVENT_FILES.items():
        if url := record.get(field):
            yield name, url
    for number, report in enumerate(record.get("reports") or (), 1):
        for field, ending in _REPORT_FILES.items():
            if url := report.get(field):
                yield f"report-{number}{ending}", url


def _local(notice: Notice) -> datetime:
    zone = zone_info(notice.keywords["time_zone"])
    return to_datetime(notice.time).replace(microsecond=0, tzinfo=UTC).astimezone(zone)


def _part(name: str) -> str:
    return quote(name, safe="")
