"""The `partwise` command. Each command imports what it needs, so that `--help` starts at once."""

from typing import Annotated

import typer

from partwise_service.cli import local, serving

app = typer.Typer(
    name="partwise",
    help="Label 20 photos of a thing; seconds later a CPU finds it, its parts and its pose.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time of `--help`
)
app.add_typer(serving.commands)
app.add_typer(local.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"partwise {version('partwise')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
