"""Tells when a module has been imported, so that Tenfold need import none of them itself."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.abc import Loader


class _Watcher:
    """A finder that leaves the finding to the others, and adds a step to their loader."""

    def __init__(self, names: Collection[str], notify: Callable[[str], None]) -> None:
        self._names, self._notify = names, notify
        self._finding: set[str] = set()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._names or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.remove(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self._notify)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Loader, notify: Callable[[str], None]) -> None:
        self._loader, self._notify = loader, notify

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._notify(module.__name__)


def _is_loaded(name: str) -> bool:
    """A module whose import is under way may not have its functions yet."""
    module = sys.modules.get(name)
    return module is not None and not getattr(module.__spec__, "_initializing", False)


def is_missing(name: str) -> bool:
    """Whether a loaded package lacks this module. `find_spec` would import its parents."""
    found, *parts = name.split(".")
    places = getattr(sys.modules.get(found), "__path__", [])
    for part in parts:
        found = f"{found}.{part}"
        spec = getattr(sys.modules.get(found), "__spec__", None)
        if (spec := spec or PathFinder.find_spec(found, places)) is None:
            return True
        places = spec.submodule_search_locations or []
    return False


def watch(names: Collection[str], notify: Callable[[str], None]) -> None:
    """Calls `notify` for each of these modules: now if it is loaded, and otherwise once it is."""
    loaded = [name for name in sorted(names) if _is_loaded(name)]
    sys.meta_path.insert(0, _Watcher(names, notify))
    for name in loaded:
        notify(name)


def stop_watching() -> None:
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _Watcher)]
