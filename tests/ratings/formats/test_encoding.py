import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ratings.formats import FormatError, read_records
from ratings.formats.containers.encoding import decode, decode_blocks
from ratings.formats.containers.source import CHUNK_BYTES


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.integers(4, 9))
@example("é", 4)
@example("模型🦙", 4)
@example("Ã© â€™", 4)
def test_valid_utf8_is_kept_wherever_its_blocks_end(text, size):
    data = text.encode()
    assert "".join(decode_blocks(data[n : n + size] for n in range(0, len(data), size))) == text


@pytest.mark.parametrize(
    "text",
    ["é", "a: “é” – €5…", "„groß“, ¿Qué?", "ação, £5, 3 m³, Søren", "“x”", "modèle", "Simões"],
)
def test_windows_1252_is_read(text):
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    "data",
    [
        *(word.encode("cp1250") for word in ("Łódź", "Wałęsa", "Michał", "Dvořák", "žluťoučký")),
        *(f"{'heron,wren,tie ' * 500}{name}".encode("cp1250") for name in ("Győző", "Čapek")),
        "цапля".encode("cp1251"),
        "モデル".encode("shift_jis"),
        "模型".encode("gbk"),
        "é, ".encode() + "é.".encode("cp1252"),
    ],
    ids=lambda data: ascii(data[-8:]),
)
def test_another_code_page_is_refused(data):
    with pytest.raises(FormatError, match="save the file as UTF-8"):
        decode(b"name: " + data)


def test_utf16_that_is_cut_short_is_refused():
    with pytest.raises(FormatError, match="save the file as UTF-8"):
        decode("name".encode("utf-16")[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [-1, 0, 500])
def test_a_first_accent_that_comes_late_is_read(save, encoding, offset):
    start = '{"a": "'.ljust(CHUNK_BYTES + offset, "x")
    (record,) = read_records(save(f'{start}é"}}'.encode(encoding)))
    assert record.fields["a"].endswith("xé")
