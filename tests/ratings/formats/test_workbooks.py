import gzip
import io
from contextlib import suppress
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.formats import FormatError, limits, read_records
from tests.ratings.formats.samples import workbook

HEADER = ["Model A", "Model B", "Winner"]
VOTES = [HEADER, ["heron", "wren", "heron"], ["wren", "heron", "tie"]]
CSV = "model_a,model_b,winner\nheron,wren,heron\nwren,heron,tie\n"
SHEET = "xl/worksheets/sheet1.xml"


def edited(data, old, new, member=SHEET):
    stream = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as source, ZipFile(stream, "w", ZIP_DEFLATED) as copy:
        assert old in source.read(member)
        for name in source.namelist():
            part = source.read(name)
            copy.writestr(name, part.replace(old, new, 1) if name == member else part)
    return stream.getvalue()


SOUND = {
    "plain": workbook(VOTES),
    "gzipped": gzip.compress(workbook(VOTES)),
    "titled": workbook([["Club night"], [], *([None, *row] for row in VOTES)]),
    "notes beside it": workbook([*VOTES[:2], [], [*VOTES[2], None, "close"], [None] * 4 + [2]]),
    "after a cover sheet": workbook([["Read me"]], VOTES),
    "beside a hidden draft": workbook(VOTES[:2], VOTES, hidden=[1]),
    "with a wrong extent": edited(workbook(VOTES), b'ref="A1:C3"', b'ref="A1:A1"'),
}
FAULTY = {
    "sheets 'Sheet 1' and 'Sheet 2'": workbook(VOTES, VOTES),
    "row 2: the header has model_a, model_b, but no winner": workbook([["Votes"], HEADER[:2]]),
    "row 2: model_a is 1.1, a number that may have lost digits": workbook(
        [HEADER, [1.1, "x", "a"]]
    ),
    "row 3: winner is empty": workbook([*VOTES[:2], ["heron", "wren", "=A3"]]),
    "is damaged": workbook(VOTES)[:-30],
    "workbook is damaged": edited(workbook(VOTES), b"</sheetData>", b"</oops>"),
    "EntitiesForbidden": edited(
        workbook(VOTES), b"<worksheet", b'<!DOCTYPE x [<!ENTITY a "aa">]><worksheet'
    ),
    "for a workbook of its size": edited(workbook(VOTES), b"<row", b" " * 2**24 + b"<row"),
}


@pytest.mark.parametrize("form", SOUND)
def test_a_workbook_gives_the_votes_and_keys_of_its_csv(read, form):
    assert read(SOUND[form]) == read(CSV)


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_workbook_has_its_cause_named(read, fault):
    with pytest.raises(FormatError, match=fault):
        read(FAULTY[fault])


def test_dates_and_numbers_read_as_their_text_would(read):
    header, time = [*HEADER, "voter", "date"], datetime.fromisoformat("2024-10-27T14:05:07")
    typed = read(workbook([header, [7, "wren", 7, 12, time]]))
    assert typed == read(f"{','.join(header)}\n7,wren,7,12,{time}")


def test_excels_spelling_of_a_line_break_is_undone(save):
    (record,) = read_records(save(workbook([["prompt"], ["One_x000D_\ntwo"]])))
    assert record.fields == {"prompt": "One\r\ntwo"}


def test_a_far_row_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BLANK_ROWS", 1000)
    with pytest.raises(FormatError, match="1,000 blank rows"):
        read(edited(workbook(VOTES), b'<row r="3"', b'<row r="999999999"'))


def test_rows_that_are_padded_to_a_far_cell_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_RATIO_APPLIES_FROM_BYTES", 0)
    rows = b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(4, 40))
    with pytest.raises(FormatError, match="times its size"):
        read(edited(workbook(VOTES), b"</sheetData>", rows + b"</sheetData>"))


def test_another_zip_archive_is_named(read):
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        archive.writestr("votes.csv", CSV)
    with pytest.raises(FormatError, match="unpack it"):
        read(stream.getvalue())


@settings(max_examples=40, deadline=None, derandomize=True)
@given(place=st.integers(4, len(SOUND["plain"])), junk=st.binary(min_size=1, max_size=4))
def test_a_damaged_workbook_is_refused_or_read_whole(read, place, junk):
    data = SOUND["plain"]
    with suppress(FormatError):
        assert read(data[:place] + junk + data[place + len(junk) :]) == read(CSV)
