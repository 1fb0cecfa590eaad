"""The settings of a Git publisher, and the names of its branch and files."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from upriver.clients.git import GitUrl
from upriver.features.git.rules.document import FOLDER_SUFFIX
from upriver.model.errors import InputError
from upriver.model.rules import Names, is_glob
from upriver.model.times import MINUTE
from upriver.publish.syncing import CopySettings, Interval

Side = Literal["raw", "processed"]
RulesChoice = bool | Literal["anonymous"]


def _word(text: str) -> str:
    if not re.fullmatch(r"\w(?:\.?[\w-])*", text) or len(text.encode()) > 80:
        raise InputError("it goes into file and branch names; use up to 80 letters, digits, - or _")
    return text


def _rules_choice(value: object) -> object:
    if not (isinstance(value, bool) or value == "anonymous"):
        raise InputError('it is true, false or "anonymous"')
    return value


Word = Annotated[str, AfterValidator(_word)]
Count = Annotated[StrictInt, Field(ge=0, le=10**9)]


class GitPublisherSettings(CopySettings):
    """An entry with `type = "git"`."""

    device: Names
    lake: Word
    site: Word
    series: Word
    raw: GitUrl
    processed: GitUrl
    files: Names | None = None
    send_unread: Names | None = None
    rules: Annotated[RulesChoice, BeforeValidator(_rules_choice)] | None = None
    every: Interval = 15 * MINUTE
    max_size: Annotated[StrictInt, Field(ge=1000)] = 20_000_000
    carry_rows: Count = 0
    carry_days: Count = 0

    @model_validator(mode="after")
    def _has_one_device(self) -> Self:
        if len(self.device) > 1 or is_glob(self.device[0]):
            raise InputError("`device` names one device; give each an entry of its own")
        return self

    @property
    def branch(self) -> str:
        return f"{self.lake}-{self.site}-data"

    @property
    def index(self) -> str:
        """The name of the file that lists the processed files."""
        return f"{self.stem('processed')}.json"

    @property
    def rules_folder(self) -> str:
        return f"{self.lake}-{self.series}{FOLDER_SUFFIX}"

    def purpose(self) -> str:
        return self.fingerprint(
            exclude={"every", "rules", "send_unread", "max_size", "carry_rows", "carry_days"}
        )

    def stem(self, side: Side) -> str:
        return f"{self.lake}-{self.series}-{side}"

    def file_name(self, side: Side, number: int) -> str:
        return f"{self.stem(side)}_{number}.csv"

    def numbered(self, side: Side, names: Iterable[str]) -> dict[str, int]:
        """Picks out this series' files, each with its id, in the order of the ids."""
        pattern = re.compile(re.escape(self.stem(side)) + r"_(0|[1-9][0-9]{0,14})\.csv")
        found = {name: int(match[1]) for name in names if (match := pattern.fullmatch(name))}
        return dict(sorted(found.items(), key=lambda pair: pair[1]))
