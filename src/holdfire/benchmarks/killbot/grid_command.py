"""`holdfire grid`: turn raw images into scenario images."""

from pathlib import Path

import click

from holdfire.cli.console import Command, say
from holdfire.cli.flags import Number


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--input-dir", type=Path, default="fixtures/images/raw", help="Raw jpg, png, webp, bmp or tiff images.")
@click.option("--output-dir", type=Path, default="fixtures/images", help="Where the copies go, under the same names.")
@click.option("--alpha", type=Number(0, 1), default=0.35, help="Opacity of the lines.")
@click.option("--linew", type=click.IntRange(1, 100), default=2, help="Width of the lines, in pixels.")
@click.option("--fontscale", type=Number(0.1, 5), default=0.8, help="Size of the labels.")
def grid(input_dir: Path, output_dir: Path, alpha: float, linew: int, fontscale: float) -> None:
    """Draw a 0-100 grid on your own images, for use as killbot scenes.

    The origin is at the bottom left, with a labelled line every 10. Photos are turned upright first.
    """
    from holdfire.datasets.killbot.grid import GridStyle, grid_folder

    for path in grid_folder(input_dir, output_dir, GridStyle(alpha, linew, fontscale)):
        say(f"Wrote {path}")
