import click


class BadInput(click.ClickException):
    exit_code = 2
