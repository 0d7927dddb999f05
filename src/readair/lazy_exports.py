"""Exports of a package that are imported on first use, so that a program loads only the modules that it needs."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module


def create_lazy_exports(
    package_name: str, names_by_module: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Create the functions `__getattr__` and `__dir__` of a package.

    Args:
        package_name: The package's `__name__`.
        names_by_module: The exported names of each module, whose name is relative to the package.
    """
    modules_by_name = {name: module for module, names in names_by_module.items() for name in names}
    namespace = vars(sys.modules[package_name])

    def import_attribute(name: str) -> object:
        """Import the module that defines `name`, and store the value in the package."""
        if name not in modules_by_name:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        namespace[name] = getattr(import_module(f"{package_name}.{modules_by_name[name]}"), name)
        return namespace[name]

    return import_attribute, lambda: sorted(namespace.keys() | modules_by_name.keys())
