"""The board's filters as a command's options."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from arena.cli.errors import BadInput
from arena.core.errors import InvalidInput

if TYPE_CHECKING:
    from arena.leaderboard.slices.selection import Slice

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = {
    "category": ("NAME", "Only the votes of this category."),
    "tag": ("NAME", "Only the votes with this tag."),
    "language": ("CODE", "Only the votes on prompts in this language."),
    "topic": ("NAME", "Only the votes on prompts of this topic."),
    "since": ("DAY", "Only the votes from this day or time on, in UTC."),
    "until": ("DAY", "Only the votes up to this time, or to the end of this day."),
}


def slice_options(command: Command) -> Command:
    for name, (metavar, help_text) in reversed(_OPTIONS.items()):
        command = click.option(f"--{name}", metavar=metavar, help=help_text)(command)
    return command


def chosen_slice(options: Mapping[str, str | None]) -> "Slice":
    """Call it once the site is open."""
    from arena.leaderboard.slices.forms import read_slice

    try:
        return read_slice(options)
    except InvalidInput as refusal:
        raise BadInput(str(refusal)) from None
