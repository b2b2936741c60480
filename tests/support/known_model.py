"""A result whose conditional distribution is given, so that a test knows the truth."""

from types import SimpleNamespace

from qreg_toolkit.design import Sample
from qreg_toolkit.models.base import Results


class KnownResults(Results):
    title = "Known model"

    def _predict(self, rows):
        return self._distribution(rows).mean()

    def _distribution(self, rows):
        return self.model.law(rows.frame)


def known(formula, data, law, **roles):
    """Return a result whose distribution for a frame of source columns is ``law(frame)``."""
    sample = Sample.from_formulas({"mean": formula}, data, roles=roles)
    return KnownResults(SimpleNamespace(sample=sample, law=law), {}, {})
