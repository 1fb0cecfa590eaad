"""A local copy of a Git repository, worked through the `git` program.

The copy is bare and only plumbing commands touch it, so that no setting or attribute of the user's
can change a byte. Their settings for reaching the server (SSH, proxies, credential helpers) apply.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, NamedTuple

from pydantic import AfterValidator

from upriver.model import computer_clock
from upriver.model.errors import InputError, UpriverError
from upriver.model.files import expand_home, sync_folder

SILENCE_SECONDS = 120  # A slow transfer may take any time, as long as it moves.

_SYNC_FILES = "core.fsync=all"  # Git syncs no folder, whatever it is told.
_CHECKED = "checked"  # in the copy: the boot in which it was found whole
_LOCKS = ("*.lock", "gc.pid", "packed-refs.new", "refs/**/*.lock", "objects/info/**/*.lock")
_SILENT_VERBS = ("gc", "fsck")  # They say nothing until they are done.

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    _SYNC_FILES,
    "fetch.unpackLimit=1",  # Only a pack that is kept reports its progress.
    "gc.auto=200",
    "gc.autoDetach=false",
    "i18n.commitEncoding=UTF-8",
    "pack.window=1",  # Only versions of one file are alike, and those are sorted side by side.
    "maintenance.auto=false",
    "push.followTags=false",
    "push.gpgSign=false",
)
_ENVIRONMENT = {
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_ASKPASS": "",
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "SSH_ASKPASS_REQUIRE": "never",
}
# Set when Upriver is itself run from a hook; they would point at that repository.
_FOREIGN = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|\w*OBJECT_DIRECTOR\w+|QUARANTINE_PATH"
    r"|\w+_PATHSPECS|(AUTHOR|COMMITTER)_\w+|TRACE\w*)"
)
_PROGRESS = re.compile(r"objects|deltas|Delta compression|^(remote: )?Total|^(hint:|To |From )")


class GitError(UpriverError):
    """The `git` program failed, or the server could not be reached."""


def _checked_url(url: str) -> str:
    if not url.strip() or url.startswith("-") or not url.isprintable():
        raise InputError("this is not the address of a Git repository")
    # A user of HTTP is often a token, and a password may hold a slash.
    if re.match(r"(?i)(git\+)?https?://[^/]*@|[\w+]+://[^/@]*:.*@|[\w+]+://[^/].*\?", url):
        raise InputError(
            "a URL is stored and shown, so it must not hold a password or token; "
            "use an SSH key or Git's credential helper"
        )
    return url


def _checked_branch(name: str) -> str:
    if re.search(r"^$|^[-/.]|[/.]$|\.lock(/|$)|\.\.|//|/\.|@\{|[\x00-\x20\x7f~^:?*\[\\]", name):
        raise InputError(f"Git does not allow {name!r} as the name of a branch")
    return name


GitUrl = Annotated[str, AfterValidator(_checked_url)]
BranchName = Annotated[str, AfterValidator(_checked_branch)]


def require_git() -> None:
    if not shutil.which("git"):
        raise GitError("this needs the `git` program, which is not installed")


class GitCommit(NamedTuple):
    """A commit's id, parents, author and message."""

    id: str
    parents: tuple[str, ...]
    author: str
    email: str
    seconds: int  # when it was written, since 1970
    message: str


class Repository:
    """A bare copy of a repository in `folder`, which nobody else may be using.

    A `url` that is a relative path starts from `base`.
    """

    def __init__(self, folder: Path, url: str, base: Path) -> None:
        self.folder, self.url, self._base = folder.absolute(), _checked_url(url), base
        for pattern in _LOCKS:
            for stale_lock in self.folder.glob(pattern):
                stale_lock.unlink(missing_ok=True)
        self._make_whole()

    def _make_whole(self) -> None:
        """Makes the copy, or starts it afresh if a power cut has broken it. Once a boot will do."""
        boot, checked = computer_clock.read().boot.encode(), self.folder / _CHECKED
        if (
            (self.folder / "objects").is_dir()
            and checked.is_file()
            and checked.read_bytes() == boot
        ):
            return
        if self.folder.exists():
            try:
                self.run("fsck", "--connectivity-only", "--no-dangling")
                # Git would not write again a torn loose object that no commit has yet.
                self.run("fsck", "--no-full", "--no-dangling")
            except GitError:
                shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.run("init", "--bare", "--template=")
        checked.write_bytes(boot)

    def fetch(self, branch: str) -> str | None:
        """Fetches a branch. Returns its newest commit, or None if the server has no such branch."""
        copy = f"refs/fetched/{_checked_branch(branch)}"
        try:
            self._transfer("fetch", ["--no-tags"], f"+refs/heads/{branch}:{copy}")
        except GitError as error:
            if "couldn't find remote ref" not in error.message:
                raise
            self.run("update-ref", "-d", copy)
        return self.fetched(branch)

    def fetched(self, branch: str) -> str | None:
        """Returns a branch's newest commit as of the last contact with the server."""
        return self.resolve(f"refs/fetched/{branch}")

    def push(self, commit: str, branch: str) -> None:
        """Pushes a commit, never by force. Raises if the server's branch has moved on."""
        ref = f"refs/heads/{_checked_branch(branch)}"
        if server := self._local_server():
            _remove_locks_of_earlier_boots(server, ref)
            # Git does not pass its settings on to that side.
            options = ["--no-verify", "--receive-pack", f"git -c {_SYNC_FILES} receive-pack"]
            self._transfer("push", options, f"{commit}:{ref}")
            _sync_names(server)
        else:
            self._transfer("push", ["--no-verify"], f"{commit}:{ref}")
        self.point(f"refs/fetched/{branch}", commit)

    def _local_server(self) -> Path | None:
        """Returns the folder of the repository that `url` names, if it is on this machine."""
        path = expand_home(self.url.removeprefix("file://"))
        folders = (self._base / f"{path}{end}" for end in ("/.git", "", ".git/.git", ".git"))
        return next((folder for folder in folders if (folder / "objects").is_dir()), None)

    def resolve(self, name: str) -> str | None:
        """Returns the commit that a ref or an id names, if the copy has it."""
        answer = self.run("cat-file", "--batch-check", data=f"{name}^{{commit}}\n".encode()).split()
        return answer[0].decode() if answer[1] == b"commit" else None

    def point(self, ref: str, commit: str) -> None:
        """Sets a ref to a commit."""
        self.run("update-ref", "--", ref, commit)

    def files(self, commit: str | None) -> dict[str, str]:
        """Returns the blob of each ordinary file, by path. Links and submodules are left out."""
        listing = self.run("ls-tree", "-r", "-z", "--end-of-options", commit) if commit else b""
        entries = (entry.split(b"\t", 1) for entry in listing.split(b"\0") if entry[:3] == b"100")
        return {path.decode(errors="replace"): about.split()[2].decode() for about, path in entries}

    def read(self, blob: str) -> bytes:
        return self.run("cat-file", "blob", blob)

    def sizes(self, blobs: Sequence[str]) -> dict[str, int]:
        sizes = self.run("cat-file", "--batch-check=%(objectsize)", data=_lines(blobs)).split()
        return dict(zip(blobs, map(int, sizes), strict=True))

    def write(self, data: bytes) -> str:
        """Stores a blob, and returns its id."""
        return self.run("hash-object", "-w", "--no-filters", "--stdin", data=data).decode().strip()

    def log(
        self, tip: str, after: str | None = None, *, first_parent: bool = False
    ) -> list[GitCommit]:
        """Lists the commits that lead to `tip` and not to `after`, parents before children."""
        options = ["--reverse", "--topo-order", *(["--first-parent"] if first_parent else [])]
        return self._commits(*options, "--end-of-options", tip, *([f"^{after}"] if after else []))

    def history_of(self, path: str, tip: str, most: int | None, *, full: bool) -> list[GitCommit]:
        """Lists the latest commits that changed a file, newest first.

        Unless `full`, a side of a merge is left out if the merge took the other side's file.
        """
        options = ["--full-history", "--date-order"] if full else []
        options += [f"--max-count={most}"] if most else []
        return self._commits(*options, "--end-of-options", tip, paths=[path])

    def changes(
        self, commits: Sequence[GitCommit], *, thorough: bool = False
    ) -> dict[str, dict[str, str | None]]:
        """Returns the blobs that each commit gave to ordinary files, or None for a removal.

        Commits that changed nothing are left out. Unless `thorough`, so are merges and folders.
        """
        options = ["--stdin", "--root", "--no-renames", "-z", *(["-r", "-m"] if thorough else [])]
        listing = self.run("diff-tree", *options, data=_lines(commit.id for commit in commits))
        found: dict[str, dict[str, str | None]] = {}
        fields = iter(listing.decode(errors="replace").split("\0")[:-1])
        for field in fields:
            if not field.startswith(":"):
                changed = found.setdefault(field, {})  # A merge comes once for each parent.
            else:
                _, mode, _, blob, _ = field.split()
                changed[next(fields)] = blob if mode[:3] == "100" else None
        return found

    def _commits(self, *words: str, paths: Sequence[str] = ()) -> list[GitCommit]:
        layout = "--format=%x00%H%x00%P%x00%an%x00%ae%x00%at%x00%B%x00"
        listing = self.run("rev-list", "--encoding=UTF-8", layout, *words, "--", *paths)
        text = listing.decode(errors="replace")
        fields = text.split("\0")
        rows = (fields[start : start + 6] for start in range(1, len(fields), 7))
        return [
            GitCommit(
                id_, tuple(parents.split()), author, email, int(seconds or 0), message.strip()
            )
            for id_, parents, author, email, seconds, message in rows
        ]

    def commit(
        self, parent: str | None, blobs: Mapping[str, str | None], message: str, author: str
    ) -> str:
        """Makes a child of `parent` with these files set, or removed where None."""
        tree = self._tree(parent, blobs) or self.run("mktree").decode().strip()
        words = ["commit-tree", "--no-gpg-sign", *(["-p", parent] if parent else [])]
        identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", author), ("EMAIL", ""))
        }
        made = self.run(*words, tree, data=message.encode(), variables=identity)
        return made.decode().strip()

    def _tree(self, old: str | None, blobs: Mapping[str, str | None]) -> str | None:
        """Writes a tree with some paths changed. Returns None if nothing is left in it."""
        listing = self.run("ls-tree", "-z", "--end-of-options", old) if old else b""
        pairs = (entry.split(b"\t", 1) for entry in listing.split(b"\0") if entry)
        entries = {name: about.decode() for about, name in pairs}
        folders: dict[str, dict[str, str | None]] = {}
        for path, blob in blobs.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = blob
            else:
                entries[name.encode()] = f"100644 blob {blob}" if blob else ""
        for name, inside in folders.items():
            _, is_folder, known = entries.get(name.encode(), "").partition(" tree ")
            tree = self._tree(known if is_folder else None, inside)
            entries[name.encode()] = f"040000 tree {tree}" if tree else ""
        data = b"".join(b"%b\t%b\0" % (it.encode(), name) for name, it in entries.items() if it)
        return self.run("mktree", "-z", data=data).decode().strip() if data else None

    def pack_if_due(self) -> None:
        """Packs the copy when that is due, since each version of a file is first stored whole."""
        self.run("gc", "--auto")

    def _transfer(self, verb: str, options: Sequence[str], refspec: str) -> None:
        options = ["--progress", "--no-recurse-submodules", *options]
        try:
            self.run(verb, *options, "--", self.url, refspec)
        except GitError as error:
            raise error.at(self.url) from None

    def run(self, *words: str, data: bytes = b"", variables: Mapping[str, str] = {}) -> bytes:
        """Runs a Git command on the copy, and returns its output."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        inherited = {
            name: text for name, text in os.environ.items() if not _FOREIGN.fullmatch(name)
        }
        with (
            tempfile.TemporaryFile() as stderr,
            subprocess.Popen(
                ["git", f"--git-dir={self.folder}", *settings, *words],
                cwd=self._base,
                env={**inherited, **_ENVIRONMENT, **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,  # Without a terminal, SSH cannot ask anything.
            ) as process,
        ):
            try:
                output = _wait(process, data, stderr, words[0])
            finally:
                if process.poll() is None:
                    _stop(process)
            if process.returncode:
                stderr.seek(0)
                lines = stderr.read().decode(errors="replace").splitlines()
                raise GitError(f"git {words[0]} failed: {_cause(lines)}")
        return output


def _remove_locks_of_earlier_boots(repository: Path, ref: str) -> None:
    """Removes what a power cut left of a push, since Git would refuse every later one."""
    for lock in (repository / "HEAD.lock", repository / f"{ref}.lock"):
        with suppress(OSError):
            if lock.stat().st_mtime_ns < computer_clock.read().booted:
                lock.unlink()


def _sync_names(repository: Path) -> None:
    for part in ("objects", "refs"):
        for folder, _, _ in os.walk(repository / part):
            with suppress(FileNotFoundError):  # Another's push or packing has just removed it.
                sync_folder(Path(folder))
    sync_folder(repository)


def _lines(ids: Iterable[str]) -> bytes:
    return "".join(f"{each}\n" for each in ids).encode()


def _wait(
    process: "subprocess.Popen[bytes]", data: bytes | None, stderr: IO[bytes], verb: str
) -> bytes:
    """Returns a process's output. Raises if it reports no progress for too long."""
    written = 0
    while True:
        try:
            return process.communicate(data, None if verb in _SILENT_VERBS else SILENCE_SECONDS)[0]
        except subprocess.TimeoutExpired:
            data, before, written = None, written, os.fstat(stderr.fileno()).st_size
            if written == before:
                raise GitError(f"git {verb} made no progress in {SILENCE_SECONDS} s") from None


def _stop(process: "subprocess.Popen[bytes]") -> None:
    if os.name == "posix":
        os.killpg(process.pid, signal.SIGKILL)  # with its SSH
    else:
        process.kill()


def _cause(lines: Sequence[str]) -> str:
    """Picks the cause of a failure out of Git's messages."""
    relevant = [" ".join(line.split()) for line in lines if not _PROGRESS.search(line)]
    text = " ".join(re.sub(r"^(fatal|error): ", "", line) for line in relevant if line)
    # The user's Git settings can rewrite a URL into one with a token.
    return re.sub(r"://[^/\s]*@", "://", text)[:600]
