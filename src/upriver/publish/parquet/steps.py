"""The archive's log. A step's files count only once the step is written here."""

from pydantic import BaseModel, ValidationError

from upriver.clients.buckets import Bucket
from upriver.model.errors import InputError, UpriverError
from upriver.publish.copies.resuming import Place

_FOLDER = "_steps"


class ArchiveStep(BaseModel):
    """One entry of the log: a run's changes, or the point from which the archive goes on."""

    step: int
    follows: int  # Any steps between the two are void from here on.
    batch: str | None = None  # as in the rows and names of its files
    run: str | None = None
    lineage: str | None = None  # the name of its file
    newest_file: str | None = None  # of this or an earlier step; gone if the archive was emptied
    has_qualifiers: bool = False  # whether all the files have that column, `grade` and `approval`
    place: Place


class StepLog:
    """The numbered steps in an archive's `_steps` folder."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def last(self, hint: int) -> ArchiveStep | None:
        """Returns the newest step. It lists the folder, which is slow, only if `hint` is wrong."""
        if not (hint and self._bucket.exists(_name(hint))) or self._bucket.exists(_name(hint + 1)):
            names = (name.removeprefix(f"{_FOLDER}/") for name in self._bucket.names(_FOLDER))
            numbers = (name.removesuffix(".json") for name in names)
            hint = max((int(number) for number in numbers if number.isdecimal()), default=0)
        return self.read(hint)

    def read(self, number: int) -> ArchiveStep | None:
        try:
            return (
                ArchiveStep.model_validate_json(self._bucket.get(_name(number))) if number else None
            )
        except ValidationError:
            raise InputError(
                f"{_name(number)} in {self._bucket.url} is damaged; restore it, or use a new folder"
            ) from None

    def write(self, step: ArchiveStep) -> None:
        data = f"{step.model_dump_json()}\n".encode()
        name = _name(step.step)
        # A request that is repeated because its answer was lost finds its own file.
        if not self._bucket.create(name, data) and self._bucket.get(name) != data:
            raise UpriverError(f"something else is writing to {self._bucket.url}")


def _name(number: int) -> str:
    return f"{_FOLDER}/{number:012}.json"
