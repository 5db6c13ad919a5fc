"""`ringside backup` and `ringside restore`."""

from pathlib import Path

import click

from arena.cli.errors import BadInput
from arena.cli.output_files import open_output
from arena.cli.site import claim_home, database_faults, load_site


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the arena in FILE, or on stdout for `-`, even while it runs.

    The file holds every record and the secret key, so keep it private. Of the weights, it holds
    only those that the arena trained.
    """
    load_site()
    from arena.operations.backups.archive import is_backup
    from arena.operations.backups.writing import write_backup

    if file.is_file() and file.stat().st_size and not is_backup(file):
        raise BadInput(f"{file} exists and is not a backup; name another file.")
    with database_faults(), open_output(file, mode=0o600) as stream:
        manifest = write_backup(stream)
    click.echo(f"Saved {manifest.rows:,} records.", err=True)
    if missing := ", ".join(model.name for model in manifest.trained if not model.files):
        advice = "Back up on the machine that trained them, with its RINGSIDE_HOME."
        click.echo(f"The backup lacks these trained models: {missing}. {advice}", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from the backup in FILE."""
    load_site()
    from arena.operations.backups.restoring import restore_backup

    with database_faults(), claim_home():
        manifest = restore_backup(file)
    made_at = f"{manifest.created_at:%Y-%m-%d %H:%M} UTC"
    click.echo(f"Restored {manifest.rows:,} records, as they were at {made_at}.", err=True)
