"""A tracker's file as text."""

import codecs
import gzip
import zlib
from pathlib import Path

from kamin.errors import InputError
from kamin.remedies import Option

MOST_BYTES = 2**26  # an hour at 100 samples a second, in 20 columns


def read_bytes(path: Path, most: int) -> bytes:
    """The start of a file, unpacked."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            raw = file.read(min(most, 2**16))  # asking for much takes long, whatever is there
            return raw + file.read(most - len(raw)) if len(raw) == 2**16 else raw
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}. Check its name.") from None


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text and its encoding. EthoVision XT writes UTF-16, and EthoVision 3 Latin-1."""
    raw = read_bytes(path, MOST_BYTES + 1)
    if len(raw) > MOST_BYTES:
        raise InputError(f"{path} is past the limit of {MOST_BYTES:,} bytes. Split it by trial.")
    marked = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    tried = encoding or ("utf-16" if marked else "utf-8-sig")
    try:
        return raw.decode(tried), tried
    except (LookupError, UnicodeError):
        if encoding or marked:
            raise InputError(
                f"{path} is not {tried} text. Name its encoding with ", Option("encoding"), "."
            ) from None
        return raw.decode("latin-1"), "latin-1"
