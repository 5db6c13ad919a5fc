"""`ringside import` and `ringside export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.console import Console
from rich.progress import Progress

from arena.cli.errors import BadInput
from arena.cli.output_files import open_output
from arena.cli.site import database_faults, open_site
from arena.cli.terminal import one_line
from arena.cli.votes.filters import chosen_slice, slice_options
from ratings.formats import EXPORT_FORMATS, write_votes
from ratings.formats.reader import describe_skips
from ratings.formats.writers import EXPORT_LAYOUTS, write_preferences

if TYPE_CHECKING:
    from arena.leaderboard.imports.models import VoteImport


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--exclude-flagged", is_flag=True, help="Ban voters who seem to rig.")
@click.option("--merge", is_flag=True, help="Add votes to this arena's submissions of the same id.")
@click.option("--text", is_flag=True, help="Keep the conversations, for training.")
def import_votes(files: tuple[str, ...], exclude_flagged: bool, merge: bool, text: bool) -> None:
    """Store the votes of these files in the arena: all of them, or none.

    It reads what `ringside rate` reads, and passes over votes that the arena already holds.
    """
    open_site()
    from arena.leaderboard.imports.importing import import_files

    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with database_faults(), _lost_lease(), bar:
        task = bar.add_task("Starting", total=1)
        record = import_files(
            files,
            exclude_flagged=exclude_flagged,
            merge=merge,
            text=text,
            watch=lambda now: bar.update(task, description=now.state, completed=now.progress),
            on_wait=cache(lambda: click.echo("Waiting for another import to end.", err=True)),
        )
    if record.error:
        raise BadInput(f"{record.error}\nNothing was imported.")
    _report(record)


@click.command("export")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(EXPORT_FORMATS, case_sensitive=False),
    help="By default that of the output's name, or else jsonl.",
)
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Default: stdout."
)
@click.option(
    "--layout",
    type=click.Choice(EXPORT_LAYOUTS, case_sensitive=False),
    default="votes",
    help="`preference` is a prompt, a chosen and a rejected reply a row, for training with TRL.",
)
@click.option("--text", is_flag=True, help="Include the conversations.")
@click.option("--model", metavar="ID", default="", help="Only the votes on this model.")
@slice_options
def export_votes(
    file_format: str | None,
    output: Path | None,
    layout: str,
    text: bool,
    model: str,
    **filters: str | None,
) -> None:
    """Write the arena's votes as a file that `rate` and `import` read, or a trainer."""
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    file_format = file_format or (suffix if suffix in EXPORT_FORMATS else "jsonl")
    if file_format == "parquet" and output is None and sys.stdout.isatty():
        raise BadInput("Parquet is not text. Name a file with --output.")
    open_site()
    from arena.leaderboard.exports import exporting

    chosen = chosen_slice(filters)
    with database_faults(), open_output(output) as stream:
        if layout == "preference":
            rows = exporting.export_preferences(file_format, actor=None, among=chosen, model=model)
            count = write_preferences(rows, stream, file_format)
        else:
            votes = exporting.export_votes(
                file_format, text=text, actor=None, among=chosen, model=model
            )
            count = write_votes(votes, stream, file_format, text=text)
    click.echo(f"Exported {_votes(count)}.", err=True)
    if layout == "preference" and not count:
        click.echo(
            "A row needs a vote that counts, has a winner and keeps its text. An import keeps"
            " text only with --text, and a product's needs an operator's permission.",
            err=True,
        )


def _report(record: "VoteImport") -> None:
    known = f" The arena already held {record.num_known:,}." if record.num_known else ""
    click.echo(f"Imported {_votes(record.num_added)}.{known}")
    if record.text:
        click.echo(f"Kept the conversations of {_votes(record.num_texts)}.", err=True)
    if record.overlaps:
        click.echo(record.overlap_note, err=True)
    if record.num_added:
        click.echo(f"Undo this with `ringside imports void {record.pk}`.", err=True)
    if record.skipped:
        click.echo(describe_skips(record.skipped), err=True)
    for flag in record.flagged:
        click.echo(one_line(f"Flagged voter {flag['voter']}: {flag['reason']}"), err=True)
    if record.flagged and record.exclude_flagged:
        click.echo("They are banned, so their votes do not count.", err=True)
    elif record.flagged:
        click.echo("Their votes count. Run this with --exclude-flagged to ban them.", err=True)


def _votes(count: int) -> str:
    return f"{count:,} vote{'' if count == 1 else 's'}"


@contextmanager
def _lost_lease() -> Iterator[None]:
    from arena.core.leases import LeaseLost

    try:
        yield
    except LeaseLost:
        raise click.ClickException("This stalled, and a worker took over. Run it again.") from None
