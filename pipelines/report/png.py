"""A report's figures as PNG files. Matplotlib's writer would take several times as long as the drawing."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_INCH = 0.0254
_RGBA, _UP_FILTER = 6, 2


def write_png(figure: Figure, path: Path) -> None:
    """Draw a figure at its own resolution. Each row is stored as its difference from the one above."""
    own, canvas = figure.canvas, FigureCanvasAgg(figure)
    pixels, (width, height) = canvas.print_to_buffer()
    figure.set_canvas(own)
    image = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    rows = np.empty((height, 1 + image.shape[1]), np.uint8)
    rows[:, 0], rows[0, 1:] = _UP_FILTER, image[0]
    np.subtract(image[1:], image[:-1], out=rows[1:, 1:])
    chunks = [
        b"IHDR" + struct.pack(">2I5B", width, height, 8, _RGBA, 0, 0, 0),
        b"pHYs" + struct.pack(">2IB", *[round(figure.dpi / _INCH)] * 2, 1),
        b"IDAT" + isal_zlib.compress(rows.data),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk)) for chunk in chunks)
    path.write_bytes(b"".join([b"\x89PNG\r\n\x1a\n", *framed]))
