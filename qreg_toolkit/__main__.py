"""``python -m qreg_toolkit`` is the ``qreg`` command."""

from __future__ import annotations

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
