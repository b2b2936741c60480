"""The ``qreg`` command.

``commands`` only declares options, so that help appears without loading any numerical library.
``actions`` does the work, ``output`` prints it, and ``entry`` turns failures into one line.
"""

from .entry import main

__all__ = ["main"]
