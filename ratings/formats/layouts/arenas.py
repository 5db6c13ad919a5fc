"""How each arena's files say who met and who won.

A layout turns one record into battles, and into reasons for those that it skips.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ratings.formats.errors import FormatError, bad_value
from ratings.formats.fields import Fields
from ratings.formats.values import is_empty, label, model_name, nested, number, truth
from ratings.formats.vote import Outcome

NOT_A_VOTE = "not_a_vote"
NOT_BLIND = "not_blind"
SAME_MODEL = "same_model"
FAILED_JUDGEMENT = "failed_judgement"


class Battle(NamedTuple):
    model_a: str
    model_b: str
    outcome: Outcome
    fields: Fields  # Where the voter, time and text are found, for a reader that wants them.
    chance_a: float | None = None
    identity: str = ""  # What tells this battle from all others, where the layout knows.


Layout = Callable[[Fields], Iterable[Battle | str]]

_WORDS = {
    **dict.fromkeys(["modela", "a", "left"], Outcome.A),
    **dict.fromkeys(["modelb", "b", "right"], Outcome.B),
    **dict.fromkeys(["tie", "tieinconsistent", "draw", "-", "–", "—"], Outcome.TIE),
    **dict.fromkeys(["tiebothbad", "bothbad"], Outcome.BOTH_BAD),
}
_FASTCHAT_TYPES = {
    "leftvote": Outcome.A,
    "rightvote": Outcome.B,
    "tievote": Outcome.TIE,
    "bothbadvote": Outcome.BOTH_BAD,
}
_MT_BENCH_VERDICTS = {"model1": Outcome.A, "model2": Outcome.B, "tie": Outcome.TIE, "error": None}
ONE_HOT = {"winner_model_a": Outcome.A, "winner_model_b": Outcome.B, "winner_tie": Outcome.TIE}


def _keyword(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s_().-]", "", folded) or folded


def _sides(fields: Fields, first: str, second: str) -> tuple[str, str]:
    return model_name(fields.get(first), first), model_name(fields.get(second), second)


def _named_side(winner: str, model_a: str, model_b: str) -> Outcome | None:
    for spelling in (str, str.casefold):
        if spelling(winner) == spelling(model_a):
            return Outcome.A
        if spelling(winner) == spelling(model_b):
            return Outcome.B
    return None


@lru_cache(maxsize=2**17)
def _outcome(winner: str, model_a: str, model_b: str) -> Outcome:
    word = _WORDS.get(_keyword(winner))
    named = _named_side(winner, model_a, model_b)
    if word and named and word != named and model_a != model_b:
        raise bad_value("winner", winner, "both an outcome and a model's name; rename the model")
    if outcome := word or named:
        return outcome
    choices = f"model_a, model_b, tie, both_bad, {model_a!r} or {model_b!r}"
    raise bad_value("winner", winner, f"not one of {choices}")


def _winner_column(first: str, second: str, fields: Fields) -> list[Battle | str]:
    """FastChat's cleaned battles, the Arena sets, AutoArena, Evalica, and typed tables."""
    if "anony" in fields and not is_empty(fields["anony"]) and not truth(fields["anony"], "anony"):
        return [NOT_BLIND]
    model_a, model_b = _sides(fields, first, second)
    outcome = _outcome(label(fields.get("winner"), "winner"), model_a, model_b)
    return [Battle(model_a, model_b, outcome, fields)]


model_columns = partial(_winner_column, "model_a", "model_b")
left_and_right = partial(_winner_column, "left", "right")


def ringside(fields: Fields) -> list[Battle | str]:
    """Here the winner is never a name, so a model may be called `tie`."""
    outcome = _WORDS.get(_keyword(label(fields.get("winner"), "winner")))
    if outcome is None:
        raise bad_value("winner", fields.get("winner"), "not model_a, model_b, tie or both_bad")
    chance = None if is_empty(fields.get("chance_a")) else number(fields["chance_a"], "chance_a")
    if chance is not None and not 0 <= chance <= 1:
        raise bad_value("chance_a", chance, "not between 0 and 1")
    return [Battle(*_sides(fields, "model_a", "model_b"), outcome, fields, chance)]


def one_hot(fields: Fields) -> list[Battle | str]:
    sides = _sides(fields, "model_a", "model_b")
    marked = [outcome for name, outcome in ONE_HOT.items() if truth(fields.get(name), name)]
    if len(marked) != 1:
        values = [fields[name] for name in ONE_HOT]
        raise FormatError(f"{', '.join(ONE_HOT)} are {values}, but exactly one must be 1")
    return [Battle(*sides, marked[0], fields)]


def comparia(fields: Fields) -> list[Battle | str]:
    model_a, model_b = _sides(fields, "model_a_name", "model_b_name")
    chosen = label(fields.get("chosen_model_name"), "chosen_model_name")
    equal = fields.get("both_equal")
    if not chosen and is_empty(equal):
        return [NOT_A_VOTE]
    outcome = _named_side(chosen, model_a, model_b)
    if not is_empty(equal) and truth(equal, "both_equal"):
        if outcome:
            raise bad_value("chosen_model_name", chosen, "although both_equal is true")
        outcome = Outcome.TIE
    if outcome is None:
        raise bad_value("chosen_model_name", chosen, f"neither {model_a!r} nor {model_b!r}")
    return [Battle(model_a, model_b, outcome, fields)]


def preference(fields: Fields) -> float | None:
    """AlpacaEval's verdict: from 1, the first model, to 2, the second. None if it failed."""
    if "preference" not in fields:
        raise bad_value("preference", None, "")
    value = fields["preference"]
    if is_empty(value) or (isinstance(value, str) and value.strip().lower() in ("null", "nan")):
        return None
    verdict = number(value, "preference") or 1.5
    if isinstance(value, bool) or not 1 <= verdict <= 2:
        raise bad_value("preference", value, "neither 0 nor between 1 and 2")
    return verdict


def alpaca_eval(fields: Fields) -> list[Battle | str]:
    verdict = preference(fields)
    if verdict is None:
        return [FAILED_JUDGEMENT]
    outcome = Outcome.TIE if verdict == 1.5 else Outcome.A if verdict < 1.5 else Outcome.B
    chance = None if verdict in (1, 1.5, 2) else 2 - verdict
    return [Battle(*_sides(fields, "generator_1", "generator_2"), outcome, fields, chance)]


def mt_bench(fields: Fields) -> list[Battle | str]:
    """A judge saw the pair in both orders. As in FastChat, orders that disagree are a tie."""
    first, second = (_mt_bench_verdict(fields, field) for field in ("g1_winner", "g2_winner"))
    if first is None or second is None:
        return [FAILED_JUDGEMENT]
    outcome = first if first == second else Outcome.TIE
    judge = fields.get("judge")
    if isinstance(judge, str) and judge.lstrip().startswith("["):
        judge = re.findall(r"""[^\[\]"',\s][^\[\]"',]*""", judge)  # As JSON or pandas wrote it.
    if isinstance(judge, list):  # The judge's model, then the name of its prompt.
        fields = fields | {"judge": judge[0] if judge else None}
    return [Battle(*_sides(fields, "model_1", "model_2"), outcome, fields)]


def _mt_bench_verdict(fields: Fields, field: str) -> Outcome | None:
    word = _keyword(label(fields.get(field), field))
    if word not in _MT_BENCH_VERDICTS:
        raise bad_value(field, fields.get(field), "not model_1, model_2, tie or error")
    return _MT_BENCH_VERDICTS[word]


def fastchat_log(fields: Fields) -> list[Battle | str]:
    kind = label(fields.get("type"), "type")
    if not kind:
        raise bad_value("type", None, "")
    outcome = _FASTCHAT_TYPES.get(_keyword(kind))
    if outcome is None:
        return [NOT_A_VOTE]
    shown = [label(name, "models") for name in _pair(fields, "models")]
    if shown not in (["", ""], ["Model A", "Model B"]):  # Early logs have the placeholders.
        return [NOT_BLIND]
    states = [nested(state, dict, "states") for state in _pair(fields, "states")]
    model_a, model_b = (model_name(state.get("model_name"), "model_name") for state in states)
    details = {f"conversation_{s}": _messages(state) for s, state in zip("ab", states, strict=True)}
    return [Battle(model_a, model_b, outcome, fields | details)]


def _pair(fields: Fields, field: str) -> list[Any]:
    items = nested(fields.get(field), list, field)
    if len(items) != 2:
        raise bad_value(field, fields.get(field), "not a list of two")
    return items


def _messages(state: Fields) -> list[Fields]:
    """Roles are named by each model's template, and `offset` passes its example turns."""
    offset = int(number(state.get("offset") or 0, "offset"))
    pairs = nested(state.get("messages"), list, "messages")[offset:]
    return [
        {"role": ("user", "assistant")[turn % 2], "content": pair[-1]}
        for turn, pair in enumerate(pairs)
        if isinstance(pair, list) and pair
    ]
