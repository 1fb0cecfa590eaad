"""Reads `archive.toml`, in which the authors describe a package."""

import re
import unicodedata
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from upriver.api.rules.toml_files import inline
from upriver.model.documents import parse_toml
from upriver.model.errors import InputError, NotFoundError
from upriver.model.keys import Keys, parse_keys
from upriver.model.rules import Name, Names, listed
from upriver.model.text import read_text

SCOPE = r"[a-z][a-z0-9-]*"
LICENSES = {
    "CC0-1.0": "Creative Commons Zero v1.0 Universal",
    "CC-BY-4.0": "Creative Commons Attribution 4.0 International",
}

# Composed, so that a search of the archive finds an accented name however it was typed.
Text = Annotated[Name, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]


class PackageId(NamedTuple):
    """The id of one revision of a package, such as edi.725.1."""

    scope: str
    number: int
    revision: int

    @classmethod
    def parse(cls, text: str) -> "PackageId":
        if not (parts := re.fullmatch(rf"({SCOPE})\.([1-9][0-9]*)\.([1-9][0-9]*)", text)):
            raise InputError(f"{text!r} is not SCOPE.NUMBER.REVISION, as in edi.725.1")
        return cls(parts[1], int(parts[2]), int(parts[3]))

    def __str__(self) -> str:
        return ".".join(map(str, self))


def _orcid(text: str) -> str:
    number = re.sub(r"^(https?://)?orcid\.org/", "", text).upper()
    if re.fullmatch(r"([0-9]{4}-){3}[0-9]{3}[0-9X]", number):
        digits, check = number[:-1].replace("-", ""), number[-1]
        total = sum(int(digit) * 2**place for place, digit in enumerate(reversed(digits), 1))
        if check == "0123456789X"[(12 - total) % 11]:
            return f"https://orcid.org/{number}"
    raise InputError(f"{text!r} is not an ORCID iD; is a digit mistyped?")


def _licence(text: str) -> str:
    """Returns a known licence's SPDX id however it is spelt, as in "CC BY 4.0".

    Any other text is the user's own terms.
    """
    by_letters = {re.sub(r"\W", "", name): name for name in LICENSES}
    return by_letters.get(re.sub(r"\W", "", text).upper(), text)


def _public_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", url):
        raise InputError("it is published, so it must be a plain web address without a password")
    return url.rstrip("/")


class Party(Keys):
    """A person or an organization that made a package, or is its contact."""

    given: Text | None = None
    family: Text | None = None
    organization: Text | None = None
    email: Name | None = None
    orcid: Annotated[Name, AfterValidator(_orcid)] | None = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if not self.family and (self.given or not self.organization):
            raise InputError("each needs a `family` name, or else only an `organization`")
        return self


class Description(Keys):
    """The keys of `archive.toml`."""

    id: Annotated[Name, AfterValidator(lambda text: str(PackageId.parse(text)))]
    device: Names
    channels: Names = ()
    title: Text
    abstract: Text
    methods: Text
    keywords: Annotated[tuple[Text, ...], BeforeValidator(listed)] = ()
    license: Annotated[Text, AfterValidator(_licence)]
    funding: Text | None = None
    url: Annotated[Name, AfterValidator(_public_url)] | None = None
    creator: Annotated[tuple[Party, ...], BeforeValidator(listed), Field(min_length=1)]
    contact: Party | None = None
    codes: dict[str, Text] | None = None

    def warnings(self) -> list[str]:
        """Lists what EDI's checks would warn of."""
        found = {
            "the title should have 7 to 20 words": not 7 <= len(self.title.split()) <= 20,
            "the abstract should have 20 words or more": len(self.abstract.split()) < 20,
            "there are no keywords": not self.keywords,
        }
        return [warning for warning, holds in found.items() if holds]


def template(devices: list[str]) -> str:
    text = files(__package__).joinpath("template.toml").read_text(encoding="utf_8")
    return Template(text).substitute(device=inline(devices if len(devices) > 1 else devices[0]))


def read_description(path: Path) -> Description:
    if not path.is_file():
        raise NotFoundError(f"there is no {path}; `upriver archive init DEVICE` writes one")
    text = read_text(path)
    try:
        return parse_keys(Description, _filled(parse_toml(text)), "the package")
    except InputError as error:
        raise error.at(str(path)) from None


def _filled(value: Any) -> Any:
    """Drops the keys that are left blank, as they are in the template."""
    if isinstance(value, dict):
        stripped = {key: v.strip() if isinstance(v, str) else v for key, v in value.items()}
        return {key: _filled(item) for key, item in stripped.items() if item not in ("", [])}
    return [*map(_filled, value)] if isinstance(value, list) else value
