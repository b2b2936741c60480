"""A whole analysis as one self-contained page.

``study`` fits and compares the candidates, ``reading`` puts the outcome in words, ``figures`` draws
it, and ``page`` fills the template.
"""

from .page import Report, report

__all__ = ["Report", "report"]
