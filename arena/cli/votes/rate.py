"""`ringside rate`: a leaderboard from vote files, with no database."""

import sys
from collections import Counter, defaultdict
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import ratings
from arena.cli.errors import BadInput
from arena.cli.terminal import echo_json, table_lines
from ratings.anchor import parse_anchor
from ratings.formats import FormatError
from ratings.formats.battles import read_battles
from ratings.formats.errors import printable
from ratings.formats.reader import describe_skips
from ratings.integrity import Flag, find_riggers

_HEADINGS = ("Rank", "Range", "Model", "Rating", "95% interval", "Battles", "W-T-L", "Win ratio")
_FIGURES = [column for column, heading in enumerate(_HEADINGS) if heading != "Model"]
_PROGRESS_STEPS = 1000


def _parse_anchor(_: click.Context, __: click.Parameter, text: str | None) -> tuple | None:
    try:
        return None if text is None else parse_anchor(text)
    except ValueError:
        raise BadInput(f"--anchor is {text!r}, not NAME=RATING such as my-model=1000") from None


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--style-control", is_flag=True, help="Adjust for reply length and Markdown.")
@click.option(
    "--anchor",
    metavar="NAME=RATING",
    callback=_parse_anchor,
    help="Shift all ratings to put one model at this rating.",
)
@click.option("--category", metavar="NAME", help="Rate only the votes of this category.")
@click.option("--exclude-flagged", is_flag=True, help="Leave out voters who seem to rig.")
def rate(
    files: tuple[str, ...],
    as_json: bool,
    style_control: bool,
    anchor: tuple[str, float] | None,
    category: str | None,
    exclude_flagged: bool,
) -> None:
    """Rate the models in vote files.

    A file is CSV, TSV, JSON, JSON Lines or Parquet, gzipped or not, from Ringside, another arena,
    or a spreadsheet with the columns model_a, model_b and winner.
    """
    skipped: Counter[str] = Counter()
    try:
        battles = _read(files, style=style_control, category=category, skipped=skipped)
        flags = find_riggers(battles)
        if flags and exclude_flagged:
            honest = battles.without_voters(flag.voter for flag in flags)
            skipped["flagged_voter"] += battles.num_battles - honest.num_battles
            battles = honest
        if not battles.num_battles:
            raise BadInput(
                printable(f"No votes to rate in {', '.join(files)}. {describe_skips(skipped)}")
            )
        table = ratings.rate(battles, anchor=anchor, style_control=style_control)
    except (FormatError, ratings.InvalidInput) as error:
        raise BadInput(printable(str(error))) from None
    for note in _notes(table, skipped, flags, excluded=exclude_flagged):
        click.echo(printable(note), err=True)
    if as_json:
        echo_json(_report(table, skipped, flags))
    else:
        click.echo(_as_text(table))


def _read(
    files: tuple[str, ...], *, style: bool, category: str | None, skipped: Counter[str]
) -> ratings.Battles:
    distinct = list({Path(file).absolute(): file for file in files}.values())
    with click.progressbar(
        length=_PROGRESS_STEPS, label="Reading", file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        return read_battles(
            distinct,
            style=style,
            category=category,
            skipped=skipped,
            progress=lambda share: bar.update(round(share * _PROGRESS_STEPS) - bar.pos),
        )


def _notes(
    table: ratings.Table, skipped: Counter[str], flags: list[Flag], *, excluded: bool
) -> list[str]:
    notes = [describe_skips(skipped)] if skipped else []
    if table.num_groups > 1:
        notes.append(
            f"The models form {table.num_groups} groups that never met. "
            "Ratings and ranks compare only within a group."
        )
    if table.dropped_features:
        notes.append(
            f"Not adjusted for: {', '.join(table.dropped_features)}. "
            "The votes cannot tell that from which model replied."
        )
    spellings = defaultdict(list)
    for row in table.rows:
        spellings["".join(row.model.casefold().split())].append(repr(row.model))
    notes += [
        f"{' and '.join(names)} differ only in case or spacing, and are rated as different models."
        for names in spellings.values()
        if len(names) > 1
    ]
    notes += [f"Flagged voter {flag.voter}: {flag.reason}" for flag in flags]
    if flags and not excluded:
        notes.append("Votes of flagged voters still count. --exclude-flagged leaves them out.")
    return notes


def _report(table: ratings.Table, skipped: Counter[str], flags: list[Flag]) -> dict[str, Any]:
    return {
        "num_battles": table.num_battles,
        "skipped": dict(skipped),
        "results": [asdict(row) for row in table.rows],
        "num_groups": table.num_groups,
        "dropped_features": list(table.dropped_features),
        "flagged_voters": [
            {"voter": flag.voter, "model": flag.model, "reason": flag.reason} for flag in flags
        ],
    }


def _as_text(table: ratings.Table) -> str:
    lines = []
    for group, members in groupby(table.rows, key=lambda row: row.group):
        if table.num_groups > 1:
            lines.append(f"Group {group + 1} of {table.num_groups}, which never met the others")
        lines += [*table_lines([_HEADINGS, *map(_cells, members)], right=_FIGURES), ""]
    lines.append(f"{table.num_battles:,} battles. Ranked by the lower end of the interval.")
    if any(row.provisional for row in table.rows):
        lines.append("* Provisional: few battles so far.")
    encoding = sys.stdout.encoding or "utf-8"
    return "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)


def _cells(row: ratings.Row) -> tuple[str, ...]:
    return (
        str(row.rank),
        f"{row.rank_best}-{row.rank_worst}",
        printable(row.model),
        f"{row.elo_rating:.1f}{'*' if row.provisional else ' '}",
        f"{row.elo_lower:.0f} to {row.elo_upper:.0f}",
        f"{row.num_battles:,}",
        f"{row.num_wins}-{row.num_ties}-{row.num_losses}",
        f"{row.win_ratio:.1%}",
    )
