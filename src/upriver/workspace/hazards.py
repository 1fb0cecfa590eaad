"""The methods that set up, list and revise hazard events."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from upriver.engine.folder import PathName
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.ingest.reports import Ingested
    from upriver.engine.change import Change
    from upriver.features.hazards.analysis import Volcano
    from upriver.features.hazards.api.events import HazardDetail, HazardEvent


class HazardMethods(BaseWorkspace):
    def hazard_setup(
        self,
        hazard: str | None = None,
        *,
        population: PathName | None = None,
        buildings: PathName | None = None,
        places: PathName | None = None,
        areas: PathName | None = None,
        area_name: str | None = None,
        fatality_model: str | None = None,
        needs: PathName | None = None,
        template: PathName | None = None,
        volcanoes: PathName | None = None,
        region: str | None = None,
        duration: int | str | None = None,
        level: str | None = None,
    ) -> Change:
        """Sets keys of the `hazards` rule, for all hazards or for one, and does what then waits.

        `needs`, `template` and `volcanoes` are files to read. An empty text takes a key away.
        """
        from upriver.features.hazards.api.setup import set_up

        keys = {
            "population": population, "buildings": buildings, "places": places, "areas": areas,
            "area_name": area_name, "fatality_model": fatality_model, "needs": needs,
            "template": template, "volcanoes": volcanoes, "region": region, "duration": duration,
            "level": level,
        }  # fmt: skip
        return set_up(self._engine, hazard, keys)

    def volcanoes(self) -> list[Volcano]:
        """Lists the volcanoes that the ash form offers."""
        from upriver.features.hazards.api.ash import volcanoes

        return volcanoes(self._engine)

    def add_ash(self, file: PathName | None, form: Mapping[str, object]) -> Ingested:
        """Stores an ash fall with its form, and makes its layer and impact.

        A wrong form raises an InputError whose `fields` say what is wrong with each.
        """
        from upriver.features.hazards.api.ash import add_ash

        return add_ash(self._engine, file, form)

    def hazard_events(
        self, hazard: str | None = None, *, limit: int | None = None, withdrawn: bool = False
    ) -> list[HazardEvent]:
        """Lists events, the latest first. `hazard` is earthquake, flood or ash.

        With `withdrawn`, it lists the withdrawn ones instead.
        """
        from upriver.features.hazards.api.events import list_events

        with self._engine.snapshot() as snapshot:
            return list_events(snapshot, hazard, limit, withdrawn=withdrawn)

    def hazard_event(self, event: str, version: int | None = None) -> HazardDetail:
        """Returns an event with its impact, its files, and the lineage of every version."""
        from upriver.features.hazards.api.events import describe_event

        with self._engine.snapshot() as snapshot:
            return describe_event(snapshot, event, version)

    def hazard_file(self, event: str, name: str, version: int | None = None) -> bytes:
        """Returns one of the files that `hazard_event` lists."""
        from upriver.features.hazards.api.events import read_file

        with self._engine.snapshot() as snapshot:
            return read_file(snapshot, event, name, version)

    def hazard_report(self, event: str, version: int | None = None) -> str:
        """Returns the report as HTML, headed by its version, issue time and present standing."""
        from upriver.features.hazards.api.reports import issued_report

        with self._engine.snapshot() as snapshot:
            return issued_report(snapshot, event, version)

    def hazard_withdraw(
        self, event: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Takes an event off the lists and away from publishers. Its files and versions stay."""
        from upriver.features.hazards.api.withdrawing import withdraw

        return withdraw(self._engine, event, reason, dry_run=dry_run)

    def hazard_restore(
        self, event: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Brings a withdrawn event back."""
        from upriver.features.hazards.api.withdrawing import restore

        return restore(self._engine, event, reason, dry_run=dry_run)

    def hazard_map(self, event: str, version: int | None = None) -> dict[str, Any]:
        """Returns GeoJSON with a coloured shape for each class of the layer, and a `legend`."""
        from upriver.features.hazards.api.events import draw_classes

        return draw_classes(self._engine, event, version)

    def recalculate(self, event: str) -> Change:
        """Converts and analyses an event again from its raw data, under today's rules."""
        from upriver.features.hazards.api.events import recalculate

        return recalculate(self._engine, event)
