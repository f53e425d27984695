"""`imagelint cache`."""

import typer

from imagelint.cli.terminal import emit

cache = typer.Typer(
    name="cache",
    help="Show or empty the cache of layers. IMAGELINT_CACHE_DIR moves it.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)


@cache.command("dir")
def show_folder() -> None:
    """Print the cache's folder."""
    from imagelint.sources.cache import folder

    emit(folder())


@cache.command()
def clear() -> None:
    """Remove all that the cache holds."""
    from imagelint.sources import cache as store

    emit(f"freed {store.clear() / 1e6:.1f} MB in {store.folder()}")
