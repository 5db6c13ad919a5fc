"""Model-written votes, in each arena's layout and in each container."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from ratings.formats import Outcome

A, B, TIE = Outcome.A, Outcome.B, Outcome.TIE
BATTLES = [("heron", "NA", A), ("NA", "1.10", B), ("1.10", "heron", TIE), ("heron", "NA", A)]
NOON = 1_730_030_400


def pick(outcome, *choices):
    return choices[[A, B, TIE].index(outcome)]


def state(model, reply="Hello."):
    return {"model_name": model, "offset": 0, "messages": [["USER", "Hi"], ["BOT", reply]]}


def thumb(model, siblings, rating, chat="chat", turn=2):
    return {
        "user_id": "u1",
        "data": {"rating": rating, "model_id": model, "sibling_model_ids": siblings},
        "meta": {"chat_id": chat, "message_index": turn},
    }


LAYOUTS = {
    "fastchat": lambda a, b, o: {
        "model_a": a,
        "model_b": b,
        "winner": pick(o, "model_a", "model_b", "tie"),
        "anony": True,
        "judge": "arena_user_7",
        "tstamp": NOON + 0.25,
    },
    "arena_55k": lambda a, b, o: {
        "model_a": a,
        "model_b": b,
        "prompt": '["Hi"]',
        "response_a": '["Hello."]',
        "response_b": "[null]",
        "winner_model_a": int(o == A),
        "winner_model_b": int(o == B),
        "winner_tie": int(o == TIE),
    },
    "fastchat_log": lambda a, b, o: {
        "type": pick(o, "leftvote", "rightvote", "tievote"),
        "tstamp": NOON,
        "models": ["", ""],
        "states": [state(a), state(b)],
        "ip": "192.0.2.1",
    },
    "comparia": lambda a, b, o: {
        "model_a_name": a,
        "model_b_name": b,
        "chosen_model_name": pick(o, a, b, None),
        "both_equal": o == TIE,
    },
    "autoarena": lambda a, b, o: {"model_a": a, "model_b": b, "winner": pick(o, "A", "B", "-")},
    "evalica": lambda a, b, o: {"left": a, "right": b, "winner": pick(o, "left", "right", "tie")},
    "alpaca_eval": lambda a, b, o: {
        "generator_1": a,
        "generator_2": b,
        "preference": pick(o, 1.0, 2.0, 0.0),
    },
    "mt_bench": lambda a, b, o: {
        "model_1": a,
        "model_2": b,
        "g1_winner": pick(o, "model_1", "model_2", "model_1"),
        "g2_winner": pick(o, "model_1", "model_2", "model_2"),
        "judge": ["some judge", "pair-v2"],
    },
    "typed": lambda a, b, o: {"Model A": a, "Model B": b, "Winner": pick(o, a, b, "Draw")},
}


def rows_of(layout):
    return [LAYOUTS[layout](*battle) for battle in BATTLES]


def table(rows, separator=","):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(json.dumps(v) if isinstance(v, list | dict) else v for v in row.values())
    return text.getvalue().encode()


def parquet(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), stream)
    return stream.getvalue()


def workbook(*sheets, hidden=()):
    """Each sheet is a list of rows of cells."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet {number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append([json.dumps(v) if isinstance(v, list | dict) else v for v in row])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


CONTAINERS = {
    "csv": table,
    "tsv": lambda rows: table(rows, "\t"),
    "json": lambda rows: json.dumps(rows, indent=2).encode(),
    "jsonl": json_lines,
    "parquet": parquet,
    "xlsx": lambda rows: workbook([rows[0], *(row.values() for row in rows)]),
}
