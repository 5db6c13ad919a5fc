import click

from arena.cli.site import open_site


@click.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Create the account as an operator.")
@click.option("--promote", is_flag=True, help="Make it an operator even if it exists already.")
def token(name: str, admin: bool, promote: bool) -> None:
    """Print a new API token for NAME, creating the account if needed."""
    open_site()
    from arena.accounts.tokens import create_token
    from arena.accounts.users import ensure_account

    user = ensure_account(name, operator=admin, promote=promote)
    click.echo(create_token(user, name="command line", actor=None))


@click.command()
@click.argument("name")
def password(name: str) -> None:
    """Print a one-time link at which NAME sets a password."""
    open_site()
    from django.conf import settings

    from arena.accounts.users import find_account, issue_password_link

    path = issue_password_link(find_account(name), actor=None)
    if not settings.RINGSIDE_PUBLIC_URL:
        click.echo("RINGSIDE_PUBLIC_URL is unset; change the host and port if needed.", err=True)
    click.echo((settings.RINGSIDE_PUBLIC_URL or "http://127.0.0.1:8000") + path)
