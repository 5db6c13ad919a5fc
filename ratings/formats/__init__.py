"""Readers and writers of vote files. Arrow is loaded only for Parquet."""

from ratings.formats.containers.records import Record, read_records
from ratings.formats.containers.tables import escape_cell
from ratings.formats.errors import FormatError
from ratings.formats.reader import read_votes
from ratings.formats.style import Style, count_style
from ratings.formats.vote import Message, Outcome, Vote
from ratings.formats.writers import EXPORT_FORMATS, encode_votes, write_votes

__all__ = [
    "EXPORT_FORMATS",
    "FormatError",
    "Message",
    "Outcome",
    "Record",
    "Style",
    "Vote",
    "count_style",
    "encode_votes",
    "escape_cell",
    "read_records",
    "read_votes",
    "write_votes",
]
