"""The file in which a device's rules travel. It names nothing that only one workspace has.

A **state** is the workspace as one of its approvals keeps it. States are numbered from 1 in the
order of their commits, and the present comes after the last.
"""

import hashlib
import json
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from upriver.model.commits import Json
from upriver.model.errors import InputError

FOLDER_SUFFIX, FILE_NAME, EDITS = "-rules", "rules.json", "edits"


class FilePart(BaseModel, frozen=True):
    """One delivery to a raw file. The checksum is of the file from its start through that part."""

    start: Annotated[int, Field(ge=0)] = 0
    size: Annotated[int, Field(ge=0)]
    sha256: str


class ArrivedPart(FilePart, frozen=True):
    """As much of a raw file as had arrived, from one state on."""

    since: int


class CarriedEdit(BaseModel):
    """The record of an edit in Git, which a later revert is compared with."""

    path: str  # in the folder of the rules
    name: str
    collector: str
    device: str


class CarriedRule(BaseModel):
    """One revision of a rule."""

    keys: Json  # without `record`
    author: str
    reviewer: str | None = None
    records: list[FilePart] = []
    collected: list[FilePart] = []  # the files that its `collector` brought
    edit: CarriedEdit | None = None
    origin: Json = {}  # its place in a sheet or in that edit, without `record`
    since: int = 1  # the first state in which it is in force
    until: int | None = None  # and the first in which it no longer is

    def is_in_force(self, state: int | None) -> bool:
        """Tells whether it is in force in a state. None is the present."""
        if state is None:
            return self.until is None
        return self.since <= state and (self.until is None or state < self.until)


class CarriedApproval(BaseModel):
    """An approved range, with a checksum of the values that it keeps."""

    keys: Json
    author: str
    state: int
    values: str

    @property
    def identity(self) -> str:
        """It leaves the channels' names out, which a rename changes, and the reason."""
        return identity_of([self.values, *map(self.keys.get, ("from", "until"))])


class RulesDocument(BaseModel):
    """All that a workspace needs, beside the raw files, to give a device the same values."""

    format: Literal[1]
    device: str
    anonymous: bool = False  # whether authors, reasons and positions are left out
    rules: list[CarriedRule] = []  # in the order in which they apply
    approvals: list[CarriedApproval] = []
    arrived: list[ArrivedPart] = []

    @classmethod
    def parse(cls, data: bytes, name: str) -> "RulesDocument":
        try:
            return cls.model_validate_json(data)
        except ValidationError:
            raise InputError("it is damaged, or a newer Upriver wrote it", file=name) from None

    def to_json(self) -> bytes:
        """Writes each rule on a line of its own, so that Git shows which have changed."""

        def text(value: object) -> str:
            if not isinstance(value, list):
                return json.dumps(value, ensure_ascii=False)
            lines = (f"    {json.dumps(each, ensure_ascii=False)}" for each in value)
            return "[\n" + ",\n".join(lines) + "\n  ]"

        fields = self.model_dump(mode="json", exclude_defaults=True).items()
        return ("{\n" + ",\n".join(f'  "{k}": {text(v)}' for k, v in fields) + "\n}\n").encode()

    def parts(self) -> set[FilePart]:
        """Returns every part of a raw file that it names."""
        of_rules = (part for rule in self.rules for part in (*rule.records, *rule.collected))
        return {*of_rules, *self.arrived}


def identity_of(value: object) -> str:
    """Returns a short hash, by which the same rule is known in any workspace."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
