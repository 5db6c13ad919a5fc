"""Bytes to text, for files that people save by hand: UTF-8, UTF-16 or Windows-1252."""

import codecs
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from charset_normalizer import from_bytes

from ratings.formats.errors import FormatError

# Nearly any bytes are valid Windows-1252, and charset-normalizer lets these through.
_NOT_WESTERN = re.compile(
    rb"[^\0-\x7f\x80\x84\x85\x91-\x97\xa0\xa1\xab\xbb]{3}"  # Another script.
    rb"|[\xa3\xa5\xaf\xb3\xb9\xbe][a-z\xe0-\xff]|[a-z]\xbf|[a-z]{3}[\xb3\xb9]"  # Polish.
    rb"|\xf8[\xe1\xed]"  # Czech.
    rb"|[\xc2-\xc5][\x80-\xbf]|\xe2\x80"  # UTF-8 in the same file.
)


def decode(data: bytes) -> str:
    return "".join(decode_blocks([data]))


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """Only a block that is not valid Unicode is guessed at, however late it comes."""
    decoder = None
    for block in chain(blocks, [b""]):
        decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(block))()
        try:
            yield decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            yield _guess(error)
            decoder = codecs.getincrementaldecoder("utf-8")()


def _guess(error: UnicodeDecodeError) -> str:
    data = error.object
    foreign = _NOT_WESTERN.search(data)
    # A threshold refuses Western text that is rich in punctuation or has a very long word.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf).best()
    if match is None or foreign or error.encoding != "utf-8":
        place = foreign.start() if foreign else error.start
        raise FormatError(
            f"the text near {data[max(place - 20, 0) : place + 10]!r} is not UTF-8, UTF-16 or "
            "Windows-1252; save the file as UTF-8"
        )
    return str(match)
