import click

from arena.cli.site import load_site
from arena.cli.terminal import one_line

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
def doctor() -> None:
    """Check the settings and every service that they name. It exits with 1 if one fails."""
    load_site()
    from arena.operations.diagnosis import diagnose

    has_failed = False
    for finding in diagnose():
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(f"{level} {finding.subject:12} {one_line(finding.detail)}")
        has_failed |= finding.level == "failed"
    if has_failed:
        raise SystemExit(1)
