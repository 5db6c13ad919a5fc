import click

from arena.cli.errors import BadInput
from arena.cli.site import load_site
from inference.artifacts.disk import format_bytes
from inference.engines.vllm import environment
from inference.errors import PermanentError


@click.group(invoke_without_command=True)
@click.pass_context
def engines(context: click.Context) -> None:
    """Show what each engine can do on this machine, or install one."""
    load_site()
    if context.invoked_subcommand:
        return
    from arena.submissions.deployments import hosting

    known = hosting.engines()
    gpus = ", ".join(f"{gpu.name} ({format_bytes(gpu.memory_bytes)})" for gpu in known.machine.gpus)
    memory = f"Memory for models: {format_bytes(known.machine.memory_bytes)}."
    click.echo(
        f"{'Models run in a cluster.' if known.in_cluster else memory} GPUs: {gpus or 'none'}."
    )
    click.echo(f"Chat models go to {known.choose(gguf=False, task='generate').name}.")
    for engine in known.all():
        advice = None if known.in_cluster else engine.missing()
        click.secho(f"\n{engine.name}", bold=True)
        state = advice or f"Runs on {'GPUs' if known.uses_gpu(engine) else 'processors'}."
        click.secho(f"  {state}", fg="yellow" if advice else "green")
        click.echo(f"  Loads: {engine.abilities()}")
        click.echo(f"  Quantizes to: {', '.join(engine.quantization_methods)}")


@engines.command()
@click.argument("engine", type=click.Choice(["vllm"]))
@click.option("--without-gpu", is_flag=True, help="Install it here for a GPU that comes later.")
def install(engine: str, without_gpu: bool) -> None:
    """Build an environment for vLLM in the data folder. It downloads several gigabytes."""
    from django.conf import settings

    from arena.submissions.deployments import hosting

    if hosting.in_cluster():
        raise BadInput("In a cluster, vLLM comes from its container image.")
    if settings.RINGSIDE_VLLM_PYTHON:
        raise BadInput("RINGSIDE_VLLM_PYTHON names the vLLM to use; unset it first.")
    if not (without_gpu or hosting.engines().machine.gpus):
        raise BadInput("vLLM needs an NVIDIA GPU, and nvidia-smi lists none; see --without-gpu.")
    try:
        python = environment.install(hosting.engines_folder())
    except (PermanentError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"vLLM {environment.VERSION} is in {python.parent.parent}. No restart is needed.")
