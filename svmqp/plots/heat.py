"""A table of numbers as shaded cells."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmqp.arrays import Array
from svmqp.plots import style

_MOST_TICKS = 26


def shade(ax: Axes, values: Array, columns: list[str], rows: list[str], name: str, spec: str, flip: bool) -> None:
    """Lighter means more or, if `flip`, less. A cell of NaN is blank, and each number is written where it fits."""
    colours = "cividis_r" if flip else "cividis"  # even in lightness, so it survives greyscale
    edges = (np.arange(count + 1) - 0.5 for count in values.shape[::-1])
    image = ax.pcolormesh(*edges, values, cmap=colours, gid="cells")
    if np.isfinite(values).any():
        bar = ax.figure.colorbar(image, ax=ax, ticks=MaxNLocator(6, integer=spec == ".0f"))
        bar.set_label(name, **style.TEXT)
    for axis, labels in ((ax.xaxis, columns), (ax.yaxis, rows)):
        every = math.ceil(len(labels) / _MOST_TICKS)
        axis.set_ticks(range(0, len(labels), every), labels[::every], fontsize=8.5, **style.TEXT)
    if len(columns) * (max(map(len, columns)) + 0.5) > 52:
        ax.tick_params("x", labelrotation=90)
    texts = {(i, j): format(values[i, j], spec) for i, j in np.argwhere(np.isfinite(values))}
    if len(rows) <= 18 and len(columns) * (max(map(len, texts.values()), default=0) + 1) <= 66:
        for (i, j), text in texts.items():
            ink = style.INK if (values[i, j] > np.mean(image.get_clim())) != flip else "white"
            ax.text(j, i, text, color=ink, fontsize=7.5, ha="center", va="center", gid="number")
