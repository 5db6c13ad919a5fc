"""Hides a model's own names in its reply, so that naming itself cannot void a vote."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import lru_cache
from typing import NamedTuple

from arena.battles.turns.leaks import Identity, leaked_names, names_of, squeeze
from inference.chat.events import Event, Finish, Retraction, Text
from inference.chat.request import ChatRequest
from inference.prompts.personas import persona_of

MASK = "[name hidden]"

# A name is judged on this much text around it, so that chunks make no difference.
_BEFORE, _AFTER = 400, 120
_LONGEST_NAME = 300
# Judging is slow. Past this many doubtful names in one reply, the rest are masked unjudged.
_MOST_JUDGED = 200
_MAY_CLAIM = re.compile(
    r"(?i)\b(?:i|me|my|as|here|speaking|this is|talking|chatting|ich|je|soy|sono|eu)\b|我"
)
# A version or the rest of a proper name, as in "Llama 3.1 Instruct" and "Alibaba Cloud".
_REST_OF_NAME = re.compile(r"(?:[ -]?\d\w*(?:\.\d\w*)*| [A-Z]\w+|-[A-Za-z]\w*){0,5}", re.ASCII)
# In ASCII, as with curly quotes the pattern takes six times as long to compile, and streams wait.
_EMPHASIS = r'[*`"]{0,3}'


class _Names(NamedTuple):
    pattern: re.Pattern[str]
    beginnings: frozenset[str]
    # Where a name may start, by its first two letters. It spares most tokens the rest.
    opening: re.Pattern[str]


@lru_cache(maxsize=1024)
def _compile(identities: tuple[Identity, ...]) -> _Names:
    names = sorted({name for each in identities for name in names_of(each)}, key=len, reverse=True)
    spellings = (
        r"[\W_]{0,4}".join(_EMPHASIS.join(run) for run in re.findall(r"[^\W_]+", name))
        for name in names
    )
    pattern = rf"(?<![a-z])(?:{'|'.join(filter(None, spellings)) or '(?!)'})"
    beginnings = {name[: size + 1] for name in map(squeeze, names) for size in range(len(name))}
    return _Names(re.compile(pattern, re.IGNORECASE), frozenset(beginnings), _opening(names))


def _opening(names: Sequence[str]) -> re.Pattern[str]:
    pairs = {squeeze(name)[:2] for name in names} - {""}
    initials = "".join({pair[0] for pair in pairs})
    choices = "|".join(rf"{pair[0]}[\W_]*+(?:{pair[1:]}|\Z)" for pair in pairs)
    return re.compile(rf"(?i)(?=[{initials}])(?<![a-z])(?={choices})" if pairs else "(?!)")


class NameMask:
    """Passes one reply on, and holds back only what may be a name that it claims.

    A blend has its own identity and those of its members.
    """

    def __init__(self, identities: Sequence[Identity], request: ChatRequest) -> None:
        persona = persona_of(request)
        self._identities = tuple(identities)
        self._prompts = [message.text for message in request.messages if message.role == "user"]
        self._persona = f"{persona.bot_name} {persona.memory} {persona.prompt}"
        self._names = _compile(self._identities)
        self._text, self._passed = "", 0
        self._claimed: set[str] = set()
        self._judged = 0

    def feed(self, piece: str) -> str:
        text = self._text = self._text + piece
        if self._names.opening.search(text, self._passed):
            return self._release(is_last=False)
        shown, self._text = text[self._passed :], text[-_BEFORE:]
        self._passed = len(self._text)
        return shown

    def flush(self) -> str:
        """At the reply's end."""
        rest = self._release(is_last=True)
        self._text, self._passed = "", 0
        return rest

    def leaks(self, text: str) -> bool:
        """Whether the text gives the model away. Ask it of what the voter saw."""
        return any(self._leaked(text))

    def _leaked(self, text: str) -> set[str]:
        return {
            squeeze(name)
            for identity in self._identities
            for name in leaked_names(text, identity, prompts=self._prompts, persona=self._persona)
        }

    def _release(self, *, is_last: bool) -> str:
        text = self._text
        straight = text.replace("“", '"').replace("”", '"')
        shown: list[str] = []
        end = len(text) if is_last else self._start_of_unfinished_name()
        while (name := self._names.pattern.search(straight, self._passed)) and name.start() < end:
            if not is_last and len(text) < name.end() + _AFTER:
                end = name.start()
                break
            around = text[max(name.start() - _BEFORE, 0) : name.end() + _AFTER]
            if self._gives_away(name, around):
                rest = _REST_OF_NAME.match(text, name.end(), name.end() + _AFTER)
                shown += text[self._passed : name.start()], MASK
                self._passed = rest.end() if rest else name.end()
            else:
                shown.append(text[self._passed : name.end()])
                self._passed = name.end()
        end = max(end, self._passed)
        shown.append(text[self._passed : end])
        forgotten = max(end - _BEFORE, 0)
        self._text, self._passed = text[forgotten:], end - forgotten
        return "".join(shown)

    def _start_of_unfinished_name(self) -> int:
        text, names = self._text, self._names
        for word in names.opening.finditer(text, max(self._passed, len(text) - _LONGEST_NAME)):
            if squeeze(text[word.start() :]) in names.beginnings:
                return word.start()
        return len(text)

    def _gives_away(self, name: re.Match[str], around: str) -> bool:
        """Beside a claim, the model's other names go too: "I am Qwen, from Alibaba"."""
        written = squeeze(name[0])
        if any(written == squeeze(i) for each in self._identities for i in each.identifiers):
            if written in self._leaked(name[0]):
                return True
        elif re.match("[A-Za-z]", name.string[name.end() : name.end() + 1]):
            return False
        if written in self._claimed:
            return True
        if not _MAY_CLAIM.search(around):
            return False
        self._judged += 1
        if self._judged > _MOST_JUDGED:
            return True
        leaked = self._leaked(around)
        self._claimed |= leaked
        return bool(leaked)


async def masked(
    events: AsyncGenerator[Event, None], mask: NameMask
) -> AsyncGenerator[Event, None]:
    """The same events, with the names hidden in their text."""
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Text):
                if shown := mask.feed(event.text):
                    yield Text(shown)
                continue
            if isinstance(event, Finish | Retraction) and (rest := mask.flush()):
                yield Text(rest)
            yield event
