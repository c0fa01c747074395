"""Files that run code when they are loaded: compiled kernels and checkpoints."""

import hashlib
import os
import secrets
from pathlib import Path

_HASH_SIZE = hashlib.sha256().digest_size


def is_private(folder: Path) -> bool:
    """Whether nobody else can write there."""
    status = folder.stat()
    return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def write_sealed(path: Path, content: bytes, durable: bool = False) -> None:
    """Write the content after its hash, whole or not at all. `durable` waits for the disk."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.part")
    with draft.open("wb") as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)


def read_sealed(path: Path) -> bytes | None:
    """The content, or None if it is damaged. Damaged machine code would crash the process."""
    with path.open("rb") as file:
        stated, content = file.read(_HASH_SIZE), file.read()
    return content if hashlib.sha256(content).digest() == stated else None
