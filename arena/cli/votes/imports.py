"""`ringside imports`."""

import click

from arena.cli.site import database_faults, open_site
from arena.cli.terminal import one_line

_ID = click.argument("key", metavar="ID", type=int)
_REASON = click.option("--reason", default="", help="For the audit log.")


@click.group(invoke_without_command=True)
@click.pass_context
def imports(context: click.Context) -> None:
    """List the imports, or take one out of the ratings."""
    if context.invoked_subcommand:
        return
    open_site()
    from arena.leaderboard.imports.models import VoteImport

    with database_faults():
        for each in VoteImport.objects.defer("model_names"):
            state = "void" if each.voided_at else each.state
            columns = f"{each.pk:>4}  {each.created_at:%Y-%m-%d}  {state:<9} {each.num_added:>10,}"
            click.echo(f"{columns} added  {one_line(each.name)}")


@imports.command()
@_ID
@_REASON
def void(key: int, reason: str) -> None:
    """Take every vote that an import added out of the ratings."""
    _change("void", key, reason)
    click.echo(f"Import {key} is void. Undo this with `ringside imports restore {key}`.")


@imports.command()
@_ID
@_REASON
def restore(key: int, reason: str) -> None:
    """Count the votes of a void import again."""
    _change("restore", key, reason)
    click.echo(f"Import {key} counts again.")


def _change(action: str, key: int, reason: str) -> None:
    open_site()
    from arena.leaderboard.imports.voiding import ACTIONS

    with database_faults():
        ACTIONS[action](key, actor=None, reason=reason)
