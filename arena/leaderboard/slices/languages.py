"""The languages of prompts, as ISO 639 codes."""

import re
from functools import cache
from typing import Any

from django.conf.global_settings import LANGUAGES

from ratings.formats.labels import fold

NAMES = {code: name for code, name in LANGUAGES if len(code) == 2 and code != "nb"} | {
    "am": "Amharic",
    "gu": "Gujarati",
    "ha": "Hausa",
    "no": "Norwegian",
    "tl": "Tagalog",
    "zh": "Chinese",
}
LONGEST_CODE = 50
CHARACTERS_READ = 1000
LEAST_CONFIDENCE = 0.2

_CODES = {fold(name): code.partition("-")[0] for code, name in [*LANGUAGES, *NAMES.items()]}
_SYNONYMS = {"nb": "no", "fil": "tl", "unknown": "", "und": "", "zxx": ""}
_WITH_REGION = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,8})+")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def language_code(text: str) -> str:
    """`English` and `en-US` are `en`. A name that is not known stays as it is."""
    name = fold(text)
    code = match[1] if (match := _WITH_REGION.fullmatch(name)) else _CODES.get(name, name)
    return _SYNONYMS.get(code, code)[:LONGEST_CODE]


def detect_language(prompt: str) -> str:
    """Blank where the text says too little. For workers, as the first call loads a model."""
    if not (prose := _CODE_BLOCK.sub(" ", prompt).strip()[:CHARACTERS_READ]):
        return ""
    code, confidence = _identifier().classify(prose)
    return language_code(code) if confidence >= LEAST_CONFIDENCE else ""


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # A short prompt would often pass for a rare neighbour of its language, as Wu is of Chinese.
    identifier.set_languages([code for code, _ in identifier.rank("") if code in {*NAMES, "zxx"}])
    return identifier
