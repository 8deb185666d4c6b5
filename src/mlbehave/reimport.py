"""Lets the library be imported twice in one process, as PyCharm's behave runner does.

It loads the steps to count them, takes every new module out of `sys.modules`, and loads them again. NumPy and other
compiled libraries refuse a second import, so what the first one loaded is put back.
"""

import sys
from types import ModuleType

# On `sys`, since this module is forgotten too.
_kept: dict[str, ModuleType] = vars(sys).setdefault("_mlbehave_libraries", {})
_loaded_before = set(sys.modules)


def keep_libraries() -> None:
    """Remember the newly imported modules, except mlbehave's own, which must run again to register their sentences."""
    new = sys.modules.keys() - _loaded_before
    _kept.update({name: sys.modules[name] for name in new if name.partition(".")[0] != __package__})


def restore_libraries() -> None:
    """Put the remembered modules back into `sys.modules`."""
    sys.modules.update({name: module for name, module in _kept.items() if name not in sys.modules})
