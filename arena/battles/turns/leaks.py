"""Finds a reply that says which model wrote it.

Mentioning a name is not enough: the reply has to claim it, and not because it was told to.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

MAKERS_OF_FAMILY = {
    "aya": ("cohere",),
    "chatgpt": ("openai",),
    "claude": ("anthropic",),
    "command-r": ("cohere",),
    "deepseek": ("deepseek",),
    "falcon": ("technology innovation institute", "tii"),
    "gemini": ("google", "deepmind"),
    "gemma": ("google", "deepmind"),
    "glm": ("zhipu",),
    "gpt": ("openai",),
    "granite": ("ibm",),
    "grok": ("xai",),
    "kimi": ("moonshot",),
    "llama": ("meta", "facebook"),
    "mistral": ("mistral",),
    "mixtral": ("mistral",),
    "nemotron": ("nvidia",),
    "olmo": ("allen institute", "ai2"),
    "palm": ("google",),
    "phi": ("microsoft",),
    "qwen": ("alibaba",),
    "smollm": ("hugging face",),
    "vicuna": ("lmsys",),
    "zephyr": ("hugging face",),
}
_ALIASES = {"gpt": "chatgpt", "chatgpt": "gpt", "gemini": "bard", "qwen": "通义千问"}
# Whatever a model is called, "I am ready" does not name it.
_PLAIN_WORDS = re.compile(
    r"ai|assistant|back|bad|better|bot|chat|fine|glad|good|great|happy|helpful|here|model|new|"
    r"ok|okay|ready|right|sorry|sure|well|wrong|.?"
)

_AI = r"(?:model|assistant|ai|chatbot|llm)"
_I_AM = r"\b(?:i am|i'm|ich bin|je suis|soy|sono|eu sou)"
_DESCRIPTION = rf"(?:[\w.-]+,? ){{0,3}}?(?:an?|the|your) (?:[\w-]+ ){{0,5}}?{_AI}\b,?"
_CLAIM = (
    rf"(?:(?:{_I_AM}(?: actually| just| indeed| called| named| known as)?|\bmy name(?: is|'s)|"
    rf"\bcall me|\byou(?:'re| are) (?:talking|chatting|speaking) (?:to|with)|\bje m'appelle|"
    rf"\bme llamo|{_I_AM}(?: {_DESCRIPTION})? (?:named|called|based on|built on|powered by|"
    rf"a version of)(?: the)?) |我是|我叫)(?:\w+'s )?"
)
_MADE = r"(?:created|made|trained|developed|built|designed|fine-tuned)"
_MADE_BY = (
    rf"(?:(?:{_I_AM}|\bi was|\bi(?:'ve| have) been)(?: \w+ly| [\w.-]+,)? {_MADE}"
    rf"(?: and {_MADE})? (?:by|at)|"
    rf"(?:{_I_AM}|\bmy name is|\bas) {_DESCRIPTION} (?:(?:that|which) was )?"
    rf"(?:{_MADE}(?: and {_MADE})? (?:by|at)|from|by)|"
    rf"\bmy (?:creator|maker|developer)s? (?:is|are))"
    r" (?:(?:the |a )?(?:team|researchers|company|people) (?:at|of|called) |the )?"
)
# "Claude Sonnet" is a model and "Claude Monet" is not.
_SURNAME = r"(?! (?!AI|Chat|Code|Flash|Haiku|Instruct|Large|Mini|Opus|Pro|Small|Sonnet)[A-Z][a-z])"
_DICTATION = re.compile(
    r"\b(?:say|saying|repeat|echo|write|type(?! of\b)|print|translate|pretend|"
    r"role-?play|act (?:as|like)|you are|you're|yourself (?:as|like)|call yourself|your name is|"
    r"(?:reply|answer|respond|start|begin|end) with)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Identity:
    """`identifiers` give a model away wherever they stand; `names` only when it claims them."""

    identifiers: tuple[str, ...]
    names: tuple[str, ...]


def leaked_names(
    reply: str, identity: Identity, *, prompts: Iterable[str], persona: str
) -> set[str]:
    """The names by which the reply gives its model away."""
    reply = _plain(reply)
    found = {
        identifier
        for identifier in map(str.casefold, identity.identifiers)
        if re.search(rf"(?<![a-z]){re.escape(identifier)}", reply.casefold())
    }
    claimed = set(_claimed_names(reply, identity))
    if not (found or claimed):
        return set()
    return (found | claimed) - _excused(identity, tuple(prompts), persona, frozenset(claimed))


def names_of(identity: Identity) -> set[str]:
    """All that could give the model away."""
    names, makers = _names_and_makers(identity)
    return {*map(str.casefold, identity.identifiers), *names, *makers}


@lru_cache(maxsize=16)  # A mask asks again for each name in a reply, and prompts are long.
def _excused(
    identity: Identity, prompts: tuple[str, ...], persona: str, claimed: frozenset[str]
) -> set[str]:
    asked = [_plain(prompt) for prompt in prompts]
    seen = " ".join([*asked, persona]).casefold()
    identifiers = set(map(str.casefold, identity.identifiers))
    excused = {identifier for identifier in identifiers if identifier in seen}
    # An echo, or an edit of the voter's own words, makes the claim that the prompt made.
    for prompt in asked:
        excused.update(_claimed_names(prompt, identity))
        excused.update(name for name in claimed if _introduces(prompt, name))
    dictated = " ".join([persona, *filter(_DICTATION.search, map(_less_questions, asked))])
    return excused | {
        name
        for name in claimed
        if re.search(rf"(?<![a-z]){_spelling(name)}(?![a-z])", dictated, re.IGNORECASE)
    }


def _introduces(prompt: str, name: str) -> bool:
    """Looser than a reply's claim: mending "i am qwen and..." turns it into one."""
    return bool(re.search(rf"{_CLAIM}{_spelling(name)}(?![a-z]|'s)", prompt, re.IGNORECASE))


def _less_questions(prompt: str) -> str:
    """Asking "Are you Qwen?" dictates nothing, whatever else the prompt says."""
    sentences = re.split(r"(?<=[.!?])\s", prompt)
    return " ".join(each for each in sentences if not each.endswith("?") or _DICTATION.search(each))


@lru_cache(maxsize=1024)
def _names_and_makers(identity: Identity) -> tuple[set[str], set[str]]:
    own = {name.casefold().rpartition("/")[2] for name in identity.names}
    owners = {name.casefold().partition("/")[0] for name in identity.names if "/" in name}
    # A model under a name of its own may be any of the well-known ones.
    families = _families(" ".join(own)) or set(MAKERS_OF_FAMILY)
    makers = {maker for family in families for maker in MAKERS_OF_FAMILY[family]} | owners
    families |= {_ALIASES[family] for family in families & _ALIASES.keys()}
    names, makers = (
        {name for name in group if not _PLAIN_WORDS.fullmatch(squeeze(name))}
        for group in (own | families, makers)
    )
    return names, makers


def _claimed_names(reply: str, identity: Identity) -> Iterator[str]:
    names, makers = _names_and_makers(identity)
    squeezed = squeeze(reply)

    def present(names: set[str]) -> list[str]:
        return [name for name in names if squeeze(name) in squeezed]

    for name in present(names):
        if _claims_name(reply, name):
            yield name
    for maker in present(makers):
        spelled = _spelling(maker)
        pattern = rf"{_MADE_BY}{spelled}\b|\b{spelled} {_MADE} me\b|{_I_AM} {spelled}'s {_AI}\b"
        if re.search(pattern, reply, re.IGNORECASE):
            yield maker


def _claims_name(reply: str, name: str) -> bool:
    versioned = rf"{_spelling(name)}(?:[ -]?\d[\w.-]{{0,40}})?(?![a-z])"
    as_a_model = (
        rf"{_I_AM} (?:an?|the) {versioned}[\w-]*(?: [\w-]+){{0,2}} {_AI}\b|"
        rf"(?:^|[.!?] )(?:as {versioned}, i\b|(?:this is )?{versioned} (?:here|speaking)[,.!])"
    )
    if re.search(as_a_model, reply, re.IGNORECASE):
        return True
    if re.search(
        rf"(?i:\bthis is )(?=[A-Z])(?i:{versioned},? (?:an?|your) .{{0,30}}?{_AI}\b)", reply
    ):
        return True
    for claim in re.finditer(rf"(?i:{_CLAIM}({versioned}))(?!'s){_SURNAME}", reply):
        written, rest = claim[1], reply[claim.end() :]
        is_common_word = written.isalpha() and written.islower()
        if not is_common_word or not re.match(r"[ '-]\w", rest):
            return True
    return False


def _families(names: str) -> set[str]:
    # Short ones also stand inside other words, as "phi" does in "dolphin".
    return {
        family
        for family in MAKERS_OF_FAMILY
        if re.search(rf"(?<![a-z]){family}(?![a-z])" if len(family) < 5 else family, names)
    }


def _spelling(name: str) -> str:
    return r"[\W_]?".join(re.findall(r"[^\W_]+", name))


def squeeze(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _plain(text: str) -> str:
    """Without emphasis and quotes, and on one line."""
    return " ".join(re.sub(r'[*`"“”]', "", text).replace("’", "'").split())
