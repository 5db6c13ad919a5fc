from arena.core.errors import InvalidInput


def checked_text(field: str, text: str, *, max_length: int, required: bool = True) -> str:
    """What a voter typed, trimmed and fit for any database."""
    text = text.replace("\r\n", "\n").strip()
    if required and not text:
        raise InvalidInput({field: "Write something first."})
    if len(text) > max_length:
        fault = f"This is {len(text):,} characters long; the limit is {max_length:,}."
        raise InvalidInput({field: fault})
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInput({field: "This holds a character that is not text."})
    return text
