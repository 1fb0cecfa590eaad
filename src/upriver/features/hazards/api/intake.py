"""What hazard files need beside themselves: the workspace's exposure, and an eruption's form."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver.api.base import Change
from upriver.api.ingest.delivery import Via
from upriver.api.ingest.reports import Ingested, UndecodedError
from upriver.api.ingest.verbs import IngestVerbs
from upriver.api.rules.verbs import RuleVerbs
from upriver.engine.folder import PathName
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import ASH, HAZARD_OF_FORMAT, merged, settings_for
from upriver.features.hazards.rules import EXPOSURE_FILES, HazardsRule
from upriver.model.errors import FormError, InputError
from upriver.model.keys import parse_keys
from upriver.model.spans import ALWAYS
from upriver.model.text import read_text

if TYPE_CHECKING:
    from upriver.features.hazards.analysis import Volcano

ASH_DEVICE = "ash"


class HazardIntakeVerbs(IngestVerbs, RuleVerbs):
    def hazard_setup(self, hazard: str | None = None, **keys: PathName | int | None) -> Change:
        """Sets keys of the `hazards` rule for all hazards or for one, and does what then waits.

        `needs`, `template` and `volcanoes` are files to read. An empty text takes a key away.
        """
        hazard = HAZARD_OF_FORMAT.get(hazard or "", hazard)
        with self._store.reading():
            same = [
                entry
                for entry in Rulebook(self._store).of_kind(HazardsRule)
                if (entry.rule.hazard, entry.rule.device, entry.rule.span) == (hazard, None, ALWAYS)
            ]
        body: dict[str, Any] = same[-1].rule.body() if same else {"kind": "hazards"}
        body |= {
            k: self._hazard_setting(k, value) for k, value in keys.items() if value is not None
        }
        rule = parse_keys(HazardsRule, body | {"hazard": hazard}, "the setup")
        change = self.add_rules(rule.body() | ({"id": same[-1].id} if same else {}))
        change.warnings += work.causes(work.finish(self._store, self.author, self.progress))
        return change

    def volcanoes(self) -> list["Volcano"]:
        """Those that the ash form offers."""
        from upriver.features.hazards.analysis import read_volcanoes

        with self._store.reading():
            listing = merged(settings_for(Rulebook(self._store), ASH), ["volcanoes"])
        return read_volcanoes(listing["volcanoes"]) if listing else []

    def add_ash(
        self, file: PathName | None, form: Mapping[str, object], *, via: Via | None = None
    ) -> Ingested:
        """Stores an ash fall with its form, and makes its layer. Raises FormError, by field.

        An unusable GeoTIFF is stored without its form. With `via`, the analysis is left to the
        service.
        """
        from upriver.features.hazards.analysis.ash import check_raster
        from upriver.features.hazards.analysis.inputs import read_input
        from upriver.features.hazards.api.ash_form import FILE, eruption_keys

        path = Path(file) if file else None
        eruption = eruption_keys(path, form, self.volcanoes())
        assert path
        store = partial(self.ingest, path, ASH_DEVICE, format="ash", via=via and {path: via})
        try:
            check_raster(read_input(path))
        except InputError as error:
            # The journal would join a cut-short file, and so its form, to any that starts alike.
            with suppress(UndecodedError):
                store()
            raise FormError({FILE: error.message}) from None
        try:
            return store(eruption=eruption)
        except UndecodedError as error:
            cause = error.message.removeprefix(f"{error.result.files[0].file}: ")
            raise FormError({FILE: cause}) from None

    def _hazard_setting(self, key: str, value: PathName | int) -> object:
        """Files are tried now, and not first in the middle of an emergency."""
        from upriver.features.hazards import analysis as hazards
        from upriver.features.hazards.analysis.inputs import naming

        readers = {
            "needs": hazards.read_needs_profile,
            "template": hazards.check_template,
            "volcanoes": hazards.read_volcanoes,
        }
        if value == "" or isinstance(value, int) or key not in (*readers, *EXPOSURE_FILES):
            return None if value == "" else value
        if not (path := Path(value).absolute()).is_file():
            raise InputError("there is no such file", file=str(value))
        with naming(Path(value)):
            if key in readers:
                readers[key](text := read_text(path))
                return text
            hazards.check_exposure(key, path)
        return (path.relative_to(self.path) if path.is_relative_to(self.path) else path).as_posix()
