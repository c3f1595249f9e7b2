"""The optional packages."""

import importlib
from typing import Any

from malkus.errors import Error


class MissingPackageError(Error, ImportError):
    """A method needs a package that is not installed."""


def need(module: str, purpose: str) -> Any:
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (package, module):
            raise
        raise MissingPackageError(f"{purpose} needs {package}: pip install {package}") from None
