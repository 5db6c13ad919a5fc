"""`ringside winrate`: AlpacaEval's figures from annotations files."""

from dataclasses import asdict

import click

from arena.cli.errors import BadInput
from arena.cli.terminal import echo_json, echo_table
from ratings.formats import FormatError
from ratings.formats.alpaca import Annotation, read_annotations
from ratings.formats.errors import printable
from ratings.winrate import win_rates


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def winrate(files: tuple[str, ...], as_json: bool) -> None:
    """Print the win rate in each AlpacaEval annotations file.

    It is the win rate of generator_2 against generator_1, in percent. Length control needs the
    files of at least four models that share a judge, a baseline and prompts.
    """
    results = [asdict(figures) for figures in win_rates(map(_read, files))]
    if as_json:
        echo_json(results if len(files) > 1 else results[0])
        return
    for number, (file, figures) in enumerate(zip(files, results, strict=True)):
        if len(files) > 1:
            click.echo(("\n" if number else "") + printable(file))
        if figures["length_control_reason"] is None:
            del figures["length_control_reason"]
        echo_table([(name, _shown(value)) for name, value in figures.items()])


def _read(file: str) -> list[Annotation]:
    try:
        annotations = read_annotations(file)
    except FormatError as error:
        raise BadInput(str(error)) from None
    if all(annotation.preference is None for annotation in annotations):
        raise BadInput(str(FormatError("every preference is empty", file=file)))
    pairs = {(annotation.generator_1, annotation.generator_2) for annotation in annotations}
    if len(pairs) > 1:
        pooled = f"The figures pool {len(pairs)} pairs of models. `ringside rate` compares them."
        click.echo(f"{printable(file)}: {pooled}", err=True)
    return annotations


def _shown(value: object) -> object:
    return f"{value:.6f}" if isinstance(value, float) else value
