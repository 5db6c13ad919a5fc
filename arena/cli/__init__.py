"""The `ringside` command. A subcommand's module loads only when it is used."""

from importlib import import_module
from typing import Any

import click

from arena.cli.errors import BadInput
from arena.core.errors import Refusal

# Each command, as `module:attribute` under this package.
COMMANDS = {
    "demo": "serving.demo:demo",
    "serve": "serving.serve:serve",
    "web": "serving.roles:web",
    "worker": "serving.roles:worker",
    "scheduler": "serving.roles:scheduler",
    "migrate": "serving.roles:migrate",
    "token": "admin.accounts:token",
    "password": "admin.accounts:password",
    "submit": "submissions.submit:submit",
    "provider": "submissions.providers:provider",
    "edit": "submissions.providers:edit",
    "list": "submissions.manage:list_submissions",
    "show": "submissions.manage:show",
    "logs": "submissions.manage:logs",
    "chat": "submissions.manage:chat",
    "deactivate": "submissions.manage:deactivate",
    "activate": "submissions.manage:activate",
    "teardown": "submissions.manage:teardown",
    "study": "submissions.studies:study",
    "compare": "submissions.studies:compare",
    "train": "submissions.train:train",
    "rate": "votes.rate:rate",
    "import": "votes.transfer:import_votes",
    "imports": "votes.imports:imports",
    "export": "votes.transfer:export_votes",
    "winrate": "votes.winrate:winrate",
    "simulate": "votes.simulate:simulate",
    "backup": "admin.backup:backup",
    "restore": "admin.backup:restore",
    "engines": "admin.engines:engines",
    "doctor": "admin.doctor:doctor",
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
