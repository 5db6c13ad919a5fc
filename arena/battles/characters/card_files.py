"""Getting a character card's JSON out of its file."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from ratings.formats import FormatError
from ratings.formats.containers.encoding import decode

MAX_CARD_BYTES = 16 * 2**20
MAX_CHUNKS = 100_000

_PNG = b"\x89PNG\r\n\x1a\n"
# A picture may carry both, and the newer then holds.
_KEYWORDS = (b"ccv3", b"chara")
_FOREIGN = {
    b"\xff\xd8\xff": "a JPEG picture",
    b"RIFF": "a WebP picture",
    b"GIF8": "a GIF picture",
    b"PK\x03\x04": "a zip or CHARX archive",
}


class CardError(ValueError):
    """Its text names the fault in one sentence."""


def read_card(data: bytes) -> Any:
    if len(data) > MAX_CARD_BYTES:
        raise CardError(f"The file is larger than the limit of {MAX_CARD_BYTES // 2**20} MiB.")
    for mark, kind in _FOREIGN.items():
        if data.startswith(mark):
            raise CardError(f"This is {kind}. Export the card as PNG or JSON.")
    return _parse_json(_card_in_png(data) if data.startswith(_PNG) else data)


def _parse_json(data: bytes) -> Any:
    try:
        text = decode(data)
    except FormatError:
        raise CardError("This is neither a PNG picture nor text in UTF-8.") from None
    if not text.strip():
        raise CardError("The card is empty.")
    try:
        # Not strict, as people type line breaks into a card's long texts.
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise CardError(f"The card is not valid JSON at {place}: {error.msg}.") from None
    except RecursionError:
        raise CardError("The card's JSON is nested too deeply.") from None
    except ValueError:
        raise CardError("The card holds a number of thousands of digits.") from None


def _card_in_png(data: bytes) -> bytes:
    """Pillow would decode every pixel to reach a chunk that follows them, as cards' often do."""
    found = {}
    for kind, body, is_intact in _text_chunks(data):
        keyword, _, rest = body.partition(b"\0")
        if keyword.lower() in _KEYWORDS:
            found[keyword.lower()] = kind, rest, is_intact
    if not found:
        raise CardError(
            "This PNG has no card in it (no text chunk named chara). "
            "Image editors and chat apps strip it, so use the original file."
        )
    kind, rest, is_intact = next(found[keyword] for keyword in _KEYWORDS if keyword in found)
    if not is_intact:
        raise CardError("The card in this PNG is damaged: its checksum is wrong.")
    return _from_base64(_chunk_text(kind, rest))


def _text_chunks(data: bytes) -> Iterator[tuple[bytes, bytes, bool]]:
    """Each one's type, its body, and whether its checksum is right."""
    start = len(_PNG)
    for _ in range(MAX_CHUNKS):
        length, kind = struct.unpack(">I4s", data[start : start + 8].ljust(8, b"\0"))
        end = start + 8 + length
        if end + 4 > len(data):
            raise CardError("This PNG is cut short. Download it again.")
        if kind == b"IEND":
            return
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            checksum = int.from_bytes(data[end : end + 4])
            yield kind, data[start + 8 : end], zlib.crc32(data[start + 4 : end]) == checksum
        start = end + 4
    raise CardError(f"This PNG has more than the limit of {MAX_CHUNKS:,} chunks.")


def _chunk_text(kind: bytes, rest: bytes) -> bytes:
    """`rest` is what follows the keyword."""
    if kind == b"tEXt":
        return rest
    if kind == b"zTXt":
        return _inflated(rest[1:])
    # A compression flag and method, a language, a translated keyword, and the text.
    text = rest[2:].split(b"\0", 2)[-1]
    return _inflated(text) if rest.startswith(b"\1") else text


def _inflated(packed: bytes) -> bytes:
    try:
        text = zlib.decompressobj().decompress(packed, MAX_CARD_BYTES + 1)
    except zlib.error:
        raise CardError("The card in this PNG is damaged: it cannot be unpacked.") from None
    if len(text) > MAX_CARD_BYTES:
        raise CardError(f"The card unpacks to more than {MAX_CARD_BYTES // 2**20} MiB.")
    return text


def _from_base64(text: bytes) -> bytes:
    if text.lstrip().startswith(b"{"):
        return text
    digits = text.translate(None, b" \t\r\n=")
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise CardError("The card in this PNG is not valid base64.") from None
