"""A file on disk, or a pipe, as bytes."""

import os
import stat

from hemicycle.core.limits import ATTACHMENT_BYTES
from hemicycle.evidence.documents.content import UnreadableError, megabytes
from hemicycle.evidence.documents.reading import check_size


def inspect(path: str) -> os.stat_result:
    """Refuse what can be refused without opening it."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise refusal(error) from None
    except ValueError:
        raise UnreadableError("it is not a valid path", "Check the path") from None
    if stat.S_ISREG(status.st_mode):
        check_size(status.st_size)
    elif not stat.S_ISDIR(status.st_mode) and not stat.S_ISFIFO(status.st_mode):
        raise UnreadableError("it is a device or a socket, not a file", "Attach a file, a folder or a pipe")
    return status


def identity(path: str) -> object:
    """The same for every name of one file. Some network drives give every file the inode 0."""
    status = inspect(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def head_of(path: str, size: int) -> bytes:
    chunks = []
    try:
        # Unbuffered, since a buffer's lock held by a thread that waits on a pipe can abort the interpreter's exit.
        with open(path, "rb", buffering=0) as file:
            while size and (chunk := file.read(min(size, 1 << 20))):
                chunks.append(chunk)
                size -= len(chunk)
    except OSError as error:
        raise refusal(error) from None
    return b"".join(chunks)


def bytes_of(path: str) -> bytes:
    """A pipe has no size to check beforehand, and may never end."""
    raw = head_of(path, ATTACHMENT_BYTES + 1)
    if len(raw) > ATTACHMENT_BYTES:
        raise UnreadableError(
            f"it gave more than the limit of {megabytes(ATTACHMENT_BYTES)}", "Attach only the part that matters"
        )
    return raw


def refusal(error: OSError) -> UnreadableError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return UnreadableError("no such file or folder", "Check the path")
    if isinstance(error, PermissionError):
        return UnreadableError("permission denied", "Give yourself the right to read it, or attach a copy")
    return UnreadableError((error.strerror or "the system refused").lower(), "Check the path and the disk")
