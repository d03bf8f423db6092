"""Converters from ONNX's ops, a file for each family. Importing one registers it.

An op that has none here is converted through the function that ONNX defines it by.
"""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
