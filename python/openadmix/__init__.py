"""Population structure from genotypes, and association that adjusts for it, at biobank scale."""

import lazy_loader

# Loaded on first use, so that the command can answer --help, and set thread limits, before NumPy loads.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
