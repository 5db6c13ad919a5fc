import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.chat.params import GenerationParams
from inference.errors import InvalidFields

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def faults(data):
    with pytest.raises(InvalidFields) as caught:
        GenerationParams.parse(data, has_formatter=False)
    return caught.value.faults


def test_defaults_with_a_chat_template():
    assert GenerationParams.parse(None, has_formatter=False).as_dict() == {
        "temperature": 1.0,
        "top_p": 1.0,
        "min_p": 0.0,
        "top_k": 40,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "stopping_words": [],
        "max_input_tokens": None,
        "max_output_tokens": None,
        "best_of": 1,
        "seed": None,
        "repetition_penalty": 1.0,
        "reasoning_effort": None,
        "extra_body": {},
    }


def test_a_formatter_makes_replies_one_short_line():
    params = GenerationParams.parse({}, has_formatter=True)
    assert params.max_input_tokens == 1024
    assert (params.max_output_tokens, params.stopping_words) == (64, ("\n",))


def test_an_empty_list_overrides_the_default_stopping_word():
    assert GenerationParams.parse({"stopping_words": []}, has_formatter=True).stopping_words == ()


def test_every_fault_is_reported_at_once():
    data = {"temperature": -1, "top_p": 0, "best_of": 17, "topk": 1, "\ud800": 1, "min_p": 1}
    assert set(faults(data)) == {"temperature", "top_p", "best_of", "topk", "\ufffd"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("temperature", float("nan")),
        ("temperature", float("inf")),
        ("temperature", True),
        ("temperature", "1"),
        ("temperature", 10**400),
        ("top_k", True),
        ("top_k", 1.5),
        ("seed", 2**64),
        ("max_output_tokens", 0),
        ("stopping_words", "stop"),
        ("stopping_words", [""]),
        ("stopping_words", ["\0"]),
        ("stopping_words", ["\ud800"]),
        ("stopping_words", ["x" * 101]),
        ("stopping_words", ["x"] * 17),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_value_is_refused_by_name(field, value):
    assert list(faults({field: value})) == [field]


@given(JSON | st.dictionaries(st.sampled_from(list(GenerationParams.model_fields)), JSON))
def test_any_json_is_refused_or_survives_storage(data):
    try:
        params = GenerationParams.parse(data, has_formatter=True)
    except InvalidFields:
        return
    assert GenerationParams.parse(params.as_dict(), has_formatter=False) == params
