"""Model the whole conditional distribution of Y given X.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that a script
pays only for the models that it fits.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
