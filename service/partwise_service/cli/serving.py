"""The commands that run the service or work on its database."""

from pathlib import Path
from typing import Annotated

import typer

from partwise_service.cli.local import running

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Any but loopback needs PARTWISE_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Add a dataset and a model to try.")] = False,
    worker: Annotated[bool, typer.Option(help="Run jobs in this process too.")] = True,
) -> None:
    """Run the API, the console and one worker."""
    with running():
        from partwise_service import server
        from partwise_service.settings import load_settings

        server.serve(load_settings(), host, port, worker=worker, demo=demo)


@commands.command()
def worker() -> None:
    """Run one more worker on the same database."""
    with running():
        from partwise_service import server
        from partwise_service.settings import load_settings

        server.work(load_settings())


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
) -> None:
    """Write all datasets, models and jobs to one file. The service may be running."""
    with running():
        from partwise_service.backup import back_up
        from partwise_service.settings import load_settings

        back_up(load_settings(), file)
        print(f"Wrote '{file}'.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete what the database holds, if anything.")
    ] = False,
) -> None:
    """Fill the database from a backup of either SQLite or Postgres. The service may be running."""
    with running():
        from partwise_service.backup import restore_backup
        from partwise_service.settings import load_settings

        restore_backup(load_settings(), file, replace=replace)
        print(f"Restored '{file}'.")
