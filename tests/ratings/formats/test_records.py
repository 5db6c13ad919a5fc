import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.formats import FormatError, limits, read_records
from ratings.formats.containers import json_stream
from tests.ratings.formats.samples import CONTAINERS, LAYOUTS, TIE, A, parquet, rows_of, thumb

CLEAN = "model_a,model_b,winner\nhéron,wren,héron\nwren,héron,draw\n"
ROWS = [
    {"model_a": "héron", "model_b": "wren", "winner": "héron"},
    {"model_a": "wren", "model_b": "héron", "winner": "draw"},
]
FUZZ = settings(max_examples=300, deadline=None, derandomize=True)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
SAVED = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "old mac lines": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": '"Tasting" notes, October\n,,\n' + CLEAN,
    "bracketed title": "[draft] Tasting\n" + CLEAN,
    "blank rows": CLEAN.replace("\nwren", "\n  \n,,\nwren") + ",,\n",
    "note in the margin": CLEAN.replace("winner", "winner,notes") + ",,,ask again in May\n",
    "spaces": CLEAN.replace(",", " , "),
    "empty column": CLEAN.replace("\n", ",\n"),
    "header spelling": CLEAN.replace("model_a,model_b", "MODEL  A,modelB"),
    "winner in capitals": CLEAN.replace(",héron\n", ",HÉRON\n"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "repeated header": CLEAN.replace("\nwren", "\n\ufeffmodel_a,model_b,winner\nwren"),
    "fenced table": f"```csv\n{CLEAN}```\n",
    "fenced json": f"```json\n// votes\n{json.dumps(ROWS)[:-1]},]\n```",
    "json in utf-16": json.dumps(ROWS, ensure_ascii=False).encode("utf-16"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, way):
    votes = read(SAVED[way])
    assert [vote[:3] for vote in votes] == [("héron", "wren", A), ("wren", "héron", TIE)]
    assert votes == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN + "wren,ibis,nobody\n", "row 6: winner is 'nobody'"),
        (CLEAN + 'wren,ibis,"tie\nwren,ibis,tie\n', "row 4: not valid CSV"),
        (CLEAN + "wren,ibis,tie,7b\n", "row 4: a cell past the last column is '7b'"),
        (CLEAN.replace("winner", "winner,Winner"), "another column"),
        (CLEAN.replace("héron", "цапля").encode("cp1251"), "not UTF-8"),
        (json.dumps(ROWS)[:-1], "row 3: .*cut short"),
        (json.dumps(ROWS[0]) + "\n\n\n{oops}\n", "row 4: not valid JSON near '{oops}"),
        ('["heron"]', "row 1: .*not a JSON object"),
        ('{"n": ' + "9" * 5000 + "}", "too many digits"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip data is damaged"),
        (parquet(ROWS)[:-9], "Parquet data is damaged"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        ('{"a":' + "[" * 101 + "]" * 101 + "}", "100 levels"),
        ("[" * 100_000, "100 levels"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_damaged_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(FormatError, match=f"^votes.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_FILE_BYTES", 20, CLEAN),
        ("MAX_UNPACKED_BYTES", 20, gzip.compress(CLEAN.encode())),
        ("MAX_UNPACKED_BYTES", 20, parquet(ROWS)),
        ("PACKING_RATIO_APPLIES_FROM_BYTES", 20, gzip.compress(b" " * 10**6 + CLEAN.encode())),
        ("PACKING_RATIO_APPLIES_FROM_BYTES", 20, parquet([ROWS[0] | {"prompt": "x" * 9999}] * 500)),
        ("MAX_ROWS", 1, CLEAN),
        ("MAX_ROWS", 1, parquet(ROWS)),
        ("MAX_ROW_CHARACTERS", 30, CLEAN + '"' + "x\n" * 20 + '",wren,tie'),
        ("MAX_ROW_CHARACTERS", 30, json.dumps(ROWS)),
        ("MAX_BLANK_ROWS", 5, CLEAN + "\n" * 6),
        ("MAX_MODELS", 2, CLEAN + "wren,ibis,tie"),
    ],
    ids=lambda value: value if str(value).isupper() else "",
)
def test_input_past_a_limit_is_refused(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(FormatError, match="the limit of"):
        read(content)


def test_a_cell_may_pass_the_csv_modules_default_limit(read):
    (vote,) = read(f"model_a,model_b,winner,response_a\nx,y,x,{'long' * 50_000}\n")
    assert vote.style_a.tokens == 50_000


@pytest.mark.parametrize("container", CONTAINERS)
def test_progress_rises_to_one(read, container):
    shares = []
    read(CONTAINERS[container](ROWS), progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_votes_arrive_before_the_file_is_read_to_its_end(save):
    shares = []
    next(read_records(save(ROWS * 40_000), progress=shares.append))
    assert shares[-1] < 0.6


def test_a_table_of_one_column_gives_numbered_records(save):
    records = read_records(save('Prompt\nHello\n\n"One, two"\n'))
    assert [r[:2] for r in records] == [(2, {"prompt": "Hello"}), (4, {"prompt": "One, two"})]


@settings(FUZZ, max_examples=100)
@given(st.lists(JSON_VALUES, max_size=5), st.integers(1, 40), st.sampled_from(["json", "jsonl"]))
def test_json_is_the_same_wherever_the_chunks_end(save, values, chunk, container):
    rows = [{"value": value} for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK_BYTES", chunk)
        records = list(read_records(save(CONTAINERS[container](rows))))
    assert [record[:2] for record in records] == list(enumerate(rows, 1))


def assert_sound_or_refused(read, content):
    try:
        votes, refusal = read(content, text=True), "votes"
    except FormatError as error:
        votes, refusal = [], str(error)
    assert refusal.startswith("votes")
    assert refusal.isprintable()
    assert all("" != vote.model_a != vote.model_b != "" and vote.key for vote in votes)


@FUZZ
@given(st.sampled_from(list(LAYOUTS)), st.sampled_from(list(CONTAINERS)), st.data())
def test_damaged_bytes_are_read_or_refused(read, layout, container, data):
    content = bytearray(CONTAINERS[container](rows_of(layout)))
    start = data.draw(st.integers(0, 10**4)) % (len(content) + 1)
    content[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    assert_sound_or_refused(read, bytes(content))


@FUZZ
@given(st.sampled_from([*(rows_of(name)[0] for name in LAYOUTS), thumb("x", ["y"], 1)]), st.data())
def test_a_value_of_any_type_is_read_or_refused(read, row, data):
    optional = ["conversation_a", "conv_metadata", "category_tag", "date", "vote_key", "snapshot"]
    field = data.draw(st.sampled_from([*row, *optional]))
    assert_sound_or_refused(read, [row | {field: data.draw(JSON_VALUES)}])


def test_no_damaged_byte_in_parquet_metadata_ends_the_process(read):
    """Arrow aborts when asked to describe a column whose statistics contradict its schema."""
    content = parquet(ROWS)
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    for place in range(footer, len(content)):
        assert_sound_or_refused(read, content[:place] + b"\0" + content[place + 1 :])
