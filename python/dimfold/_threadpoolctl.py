"""Lets threadpoolctl see and limit the thread pool, without ever importing it."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _core


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "dimfold"
        filename_prefixes = ("_core",)
        check_symbols = ("dimfold_threads",)  # other packages have a `_core` too

        def get_num_threads(self) -> int:
            return _core.default_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _core.set_default_threads(max(num_threads, 0))

        def get_version(self) -> str:
            from . import __version__

            return __version__

    threadpoolctl.register(Controller)


class _ImportHook:
    """Registers the controller as soon as threadpoolctl has been imported, then removes itself."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "threadpoolctl" else None
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader

        def execute_and_register(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            sys.meta_path.remove(self)
            _register(module)

        loader.exec_module = execute_and_register
        return spec


def register_when_imported() -> None:
    if module := sys.modules.get("threadpoolctl"):
        _register(module)
    else:
        sys.meta_path.insert(0, _ImportHook())
