import click

from arena.cli.site import open_site


@click.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Make the account an operator.")
def token(name: str, admin: bool) -> None:
    """Print a new API token for NAME, creating the account if needed."""
    open_site()
    from arena.accounts.tokens import create_token
    from arena.accounts.users import ensure_account

    user = ensure_account(name, operator=admin)
    click.echo(create_token(user, name="command line", actor=None))
