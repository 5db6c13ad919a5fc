"""`ringside winrate`: AlpacaEval's figures from an annotations file."""

from dataclasses import asdict

import click

from arena.cli.errors import BadInput
from arena.cli.terminal import echo_json, echo_table
from ratings.formats import FormatError
from ratings.formats.alpaca import read_annotations
from ratings.winrate import win_rate


@click.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def winrate(file: str, as_json: bool) -> None:
    """Print the win rate in an AlpacaEval annotations file.

    It is the win rate of generator_2 against generator_1, in percent.
    """
    try:
        annotations = read_annotations(file)
    except FormatError as error:
        raise BadInput(str(error)) from None
    figures = win_rate(annotations)
    if not figures.n_total:
        raise BadInput(str(FormatError("every preference is empty", file=file)))
    pairs = {(annotation.generator_1, annotation.generator_2) for annotation in annotations}
    if len(pairs) > 1:
        click.echo(
            f"The figures pool {len(pairs)} pairs of models. `ringside rate` compares them.",
            err=True,
        )
    if as_json:
        echo_json(asdict(figures))
    else:
        echo_table([(name, _shown(value)) for name, value in asdict(figures).items()])


def _shown(value: object) -> object:
    return f"{value:.6f}" if isinstance(value, float) else value
