"""Redraw the manual's figures: ``python -m tests.figures [PAGE ...]``.

An image that directly follows a Python block is the figure that the block drew last.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

from tests.pages import blocks, pages


def save(figure, path):
    """As a PNG with a palette, which is a third of the size."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=120)
    image = Image.open(buffer).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def redraw(page):
    namespace = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in blocks(page):
            print(block.run(namespace), end="")
            if block.image and plt.get_fignums():
                save(plt.gcf(), block.image)
                print("wrote", block.image.resolve())
            plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or pages():
        if any(block.image for block in blocks(page)):
            redraw(page)
