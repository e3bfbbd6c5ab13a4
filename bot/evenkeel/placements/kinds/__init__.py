"""One module for each way to declare where a workload runs. A module added here is found by itself."""

import importlib
import pkgutil
from functools import cache
from typing import cast

from evenkeel.placements.placement import Placement


@cache
def placements() -> dict[str, Placement]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {module.NAME: cast(Placement, module) for module in modules}
