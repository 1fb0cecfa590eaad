"""The flag rule, by which a person overrides the checks."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from upriver.correct.mask import Decision
from upriver.correct.samples import Indices, Samples, Selection
from upriver.correct.step import Scope
from upriver.model.labels import KeyLabel, labelled, rare
from upriver.model.notes import ReasonKind
from upriver.model.readings import Flag


def _by_name_or_number(flag: object) -> object:
    spellings = {str(spelling): int(f) for f in Flag for spelling in (f.name.lower(), f.value)}
    return spellings.get(str(flag).strip().lower().replace(" ", "_"), str(flag))


@labelled(
    "Flag",
    "Keeps the values, and says how far to trust them.",
    flag=KeyLabel("Flag as", choices={3: "Suspect", 4: "Fail", 1: "Good", 2: "Not evaluated"}),
    overrule=rare("Also for values that have failed"),
)
class Verdict(Decision):
    """A person's flag. It overrides the checks before it, and settles a conflict."""

    kind: Literal["flag"]
    flag: Annotated[Literal[1, 2, 3, 4], BeforeValidator(_by_name_or_number)]
    overrule: bool | None = None  # whether failed values get the flag too

    @property
    def spares_failures(self) -> bool:
        """Whether failed values stay failed. To doubt a period is not to vouch for its failures."""
        if self.overrule is None:
            is_for_one_value = self.line is not None or self.span.length == 1
            return Flag(self.flag) is Flag.SUSPECT and not is_for_one_value
        return not self.overrule and self.flag < Flag.FAIL

    def decide(self, samples: Samples, rows: Indices) -> None:
        if self.spares_failures and not samples.as_format_1:
            rows = rows[samples.flag[rows] != Flag.FAIL]
        samples.flag[rows] = self.flag
        samples.judged[rows] = True
        samples.add_reason(rows, self.explain("flag"), ReasonKind.FLAG)

    def apply(self, scope: Scope) -> Selection:
        rows = self.chosen(scope)
        self.decide(scope.samples, self.standing(scope, rows))
        return rows  # An edit replaces the number that was judged, but not a code such as ICE.
