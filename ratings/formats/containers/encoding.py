"""Bytes to text, for files that people save by hand: UTF-8, UTF-16 or Windows-1252."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ratings.formats.errors import FormatError

# What Windows saves in, by region. Nearly any bytes are valid in each.
_CODE_PAGES = [*(f"cp{number}" for number in range(1250, 1257)), "cp932", "gb18030", "cp949"]
# On a word or two, chardet may favour another code page for Western text, but only slightly.
_CLEARLY_LIKELIER = 3
# Only these tell code pages apart, and the English around them would drown them.
# Quotes and dashes, \x91 to \x97, are the same in all.
_ACCENTED_WORD = re.compile(rb"[A-Za-z]{0,20}+[\x80-\x90\x98-\xff][A-Za-z\x80-\xff]{0,40}")
_WORDS_WEIGHED = 2000
_UTF8 = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80")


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
    if error.encoding == "utf-8" and not _UTF8.search(data) and _is_western(data):
        with suppress(UnicodeDecodeError):
            return data.decode("cp1252")
    raise FormatError(
        f"the text near {data[max(error.start - 20, 0) : error.start + 10]!r} is not UTF-8, "
        "UTF-16 or Windows-1252; save the file as UTF-8"
    )


def _is_western(data: bytes) -> bool:
    from chardet import detect_all  # Slow to import, and seldom needed.

    found = islice(_ACCENTED_WORD.finditer(data), _WORDS_WEIGHED)
    words = b" ".join(dict.fromkeys(word[0] for word in found))
    if not words:
        return True
    western = words.decode("cp1252", "replace")
    likeliest = {True: 0.0, False: 0.0}
    for guess in detect_all(words, ignore_threshold=True, include_encodings=_CODE_PAGES):
        reads_alike = words.decode(guess["encoding"] or "ascii", "replace") == western
        likeliest[reads_alike] = max(likeliest[reads_alike], guess["confidence"])
    return likeliest[False] <= likeliest[True] * _CLEARLY_LIKELIER
