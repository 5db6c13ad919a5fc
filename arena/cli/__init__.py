"""The `ringside` command. A subcommand's module loads only when it is used."""

from importlib import import_module
from typing import Any

import click

from arena.cli.errors import BadInput
from arena.core.errors import Refusal

# Each command, as `module:attribute` under this package.
COMMANDS = {
    "demo": "demo:demo",
    "serve": "serve:serve",
    "web": "roles:web",
    "worker": "roles:worker",
    "scheduler": "roles:scheduler",
    "migrate": "roles:migrate",
    "token": "token:token",
    "password": "password:password",
    "submit": "submit:submit",
    "list": "submissions:list_submissions",
    "show": "submissions:show",
    "logs": "submissions:logs",
    "chat": "submissions:chat",
    "deactivate": "submissions:deactivate",
    "activate": "submissions:activate",
    "teardown": "submissions:teardown",
    "rate": "rate:rate",
    "import": "votes:import_votes",
    "export": "votes:export_votes",
    "winrate": "winrate:winrate",
    "simulate": "simulate:simulate",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "doctor": "doctor:doctor",
}


class Ringside(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name].split(":")
        return getattr(import_module(f"{__name__}.{module}"), attribute)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            kind = BadInput if refusal.status in (400, 404) else click.ClickException
            raise kind(str(refusal)) from None


@click.group("ringside", cls=Ringside, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ringside-arena")
def main() -> None:
    """An arena that deploys, rates and retires chat models."""
