"""pyftpdlib's server, changed to leave bytes as sent and to say "complete" only once stored."""

import errno
import hmac
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from OpenSSL import SSL
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.exceptions import AuthenticationFailed, FilesystemError
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import DTPHandler, FTPHandler, TLS_DTPHandler, TLS_FTPHandler

from upriver.collect.feeds import cause
from upriver.collect.inbox import Inbox, Upload
from upriver.model.errors import InputError, UpriverError
from upriver.model.files import sync_folder

log = logging.getLogger(__name__)

_PERMISSIONS = "elawdfm"  # Nothing can be read back, so a logger's password opens no data.
_LEFT_OUT = ("REST", "RETR", "STOU", "MFMT", "SITE", "SITE CHMOD", "SITE HELP")


class Account(DummyAuthorizer):  # type: ignore[misc]
    """The server's one user."""

    def __init__(self, username: str, password: str, root: Path) -> None:
        super().__init__()
        self._login = f"{username}\n{password}".encode()
        self.add_user(username, "", str(root), _PERMISSIONS)

    def validate_authentication(self, username: str, password: str, handler: object) -> None:
        if not hmac.compare_digest(f"{username}\n{password}".encode(), self._login):
            raise AuthenticationFailed("Authentication failed.")


class _InboxFiles(AbstractedFS):  # type: ignore[misc]
    def open(self, filename: str, mode: str) -> Upload:
        inbox: Inbox = self.cmd_channel.inbox
        if self.isdir(filename) or not self.fs2ftp(filename).isprintable():
            raise FilesystemError("A file cannot have that name")
        return inbox.begin(Path(filename), appends="a" in mode)

    def chdir(self, path: str) -> None:
        """Changes this session's folder. The library's own method moves the whole process."""
        if not self.isdir(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        self.cwd = self.fs2ftp(path)

    def remove(self, path: str) -> None:
        self._ensure_stored(path)
        super().remove(path)
        _sync_names(path)

    def rename(self, source: str, target: str) -> None:
        self._ensure_stored(target)
        super().rename(source, target)
        _sync_names(target, source)

    def mkdir(self, path: str) -> None:
        super().mkdir(path)
        _sync_names(path)

    def rmdir(self, path: str) -> None:
        super().rmdir(path)
        _sync_names(path)

    def _ensure_stored(self, path: str) -> None:
        try:
            self.cmd_channel.inbox.ensure_stored(Path(path))
        except UpriverError as error:
            raise FilesystemError("The file is not stored yet") from error


def _sync_names(*paths: str) -> None:
    """Makes changed names durable, since a logger sends a header only to a file that is new."""
    for folder in dict.fromkeys(Path(path).parent for path in paths):
        sync_folder(folder)


class _Transfer(DTPHandler):  # type: ignore[misc]
    _was_reset = False

    def handle_read_event(self) -> None:
        super().handle_read_event()
        if isinstance(self.file_obj, Upload) and self.file_obj.refusal:
            self.close()

    def handle_close(self) -> None:
        # The library takes a reset for the end of the file.
        try:
            self.socket.getpeername()
        except OSError:
            self._was_reset = True
        super().handle_close()

    def close(self) -> None:
        if isinstance(upload := self.file_obj, Upload) and not upload.closed:
            reply = self._store(upload, is_whole=self.transfer_finished and not self._was_reset)
            upload.close()
            # ABOR and a time-out have replies of their own.
            if self.transfer_finished or upload.refusal:
                self._resp = (reply, log.debug)
        super().close()

    def _store(self, upload: Upload, *, is_whole: bool) -> str:
        session = self.cmd_channel
        try:
            session.inbox.accept(upload, is_whole=is_whole)
        except Exception as error:
            log.debug("storing an upload failed", exc_info=True)
            session.warn(f"refused {session.inbox.name_of(upload.target)}: {cause(error)}")
            if isinstance(upload.refusal, InputError):
                return "552 The file is too large."
            return "451 Not stored; send it again later."
        return "226 Stored." if is_whole else "426 The transfer broke off; send it again."


class _SecureTransfer(TLS_DTPHandler, _Transfer):  # type: ignore[misc]
    pass


class _FtpSession(FTPHandler):  # type: ignore[misc]
    inbox: ClassVar[Inbox]
    warn: ClassVar[Callable[[str], None]]

    abstracted_fs = _InboxFiles
    banner = "Ready."
    dtp_handler: type = _Transfer

    @property
    def _current_type(self) -> str:
        """Keeps the mode binary, since ASCII mode would change line endings and refuse SIZE."""
        return "i"

    @_current_type.setter
    def _current_type(self, _: str) -> None:
        pass

    def pre_process_command(self, line: str, command: str, argument: str) -> None:
        if "\0" in argument:
            self.respond("501 The argument has a NUL.")
        else:
            super().pre_process_command(line, command, argument)

    def on_login_failed(self, username: str, password: str) -> None:
        type(self).warn(f"a wrong user name or password came from {self.remote_ip}")


class _SecureFtpSession(TLS_FTPHandler, _FtpSession):  # type: ignore[misc]
    dtp_handler = _SecureTransfer
    tls_control_required = tls_data_required = True


def tls_context(certificate: Path, key: Path) -> SSL.Context:
    context = SSL.Context(SSL.TLS_SERVER_METHOD)
    # In TLS 1.3 the server sends tickets after the handshake. A client that only writes closes
    # with them unread, which resets the connection and can cut off the end of its file.
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    context.set_max_proto_version(SSL.TLS1_2_VERSION)
    # A logger may hang up without TLS's goodbye. Older OpenSSL allows that anyway.
    context.set_options(getattr(SSL, "OP_IGNORE_UNEXPECTED_EOF", 0))
    try:
        if b"ENCRYPTED" in key.read_bytes():
            raise SSL.Error  # OpenSSL would ask for the passphrase at the terminal.
        context.use_certificate_chain_file(certificate)
        context.use_privatekey_file(key)
        context.check_privatekey()
    except (SSL.Error, OSError):
        raise InputError(
            f"{certificate} and {key} must be a certificate and its key, in PEM with no passphrase"
        ) from None
    return context


def session_class(tls: SSL.Context | None, **attributes: Any) -> type:
    """Makes a class of sessions, since the library takes its settings as class attributes."""
    base = _SecureFtpSession if tls else _FtpSession
    commands = {name: about for name, about in base.proto_cmds.items() if name not in _LEFT_OUT}
    attributes["warn"] = staticmethod(attributes["warn"])
    return type("Session", (base,), {"proto_cmds": commands, "ssl_context": tls, **attributes})
