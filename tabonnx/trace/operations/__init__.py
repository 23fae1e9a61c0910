"""The rules of the table. Each module declares its own when it is imported.

They load in alphabetical order, and of two rules for one name the later is tried first.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
