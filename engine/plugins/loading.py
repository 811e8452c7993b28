"""Running the code that registers plug-ins: a file that the user names, or an installed package's module.

Nothing else loads code. In particular no model, table or run file does.
"""

import hashlib
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from importlib.metadata import entry_points
from types import ModuleType

from engine.errors import FileError, PluginError

GROUP = "isingtui.plugins"

current_file: ContextVar[str | None] = ContextVar("current_file", default=None)
"""The file that is being run, as it was named."""
installed_packages: set[str] = set()
"""Those that have an entry point."""
_searched = False


def load_file(named: str) -> None:
    """Run a Python file as a module. It can import those beside it."""
    from engine.formats.source import expanded
    from engine.plugins.plugin import failure
    from engine.plugins.registry import PLUGINS

    path = expanded(named).absolute()
    if path.suffix.lower() != ".py":
        raise FileError(f"A plug-in is a Python file, whose name ends in .py. {named} is not.")
    try:
        source = path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read the plug-in {named}: {error.strerror}.") from None
    module = ModuleType(f"isingtui_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    token = current_file.set(named)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise PluginError(f"The plug-in {named} {failure(error, str(path))}") from error
    finally:
        current_file.reset(token)
    if not any(plugin.declaration.file == named for plugin in PLUGINS.values()):
        raise PluginError(f'{named} registers nothing. End it with engine.register_method("name", function).')


def load_installed(complain: Callable[[str], object] = warnings.warn) -> None:
    """Import the module of each entry point, once. One that fails does not keep the others from loading."""
    global _searched
    if _searched:
        return
    _searched = True
    for entry in entry_points(group=GROUP):
        installed_packages.add(entry.module.partition(".")[0])
        try:
            entry.load()
        except (Exception, SystemExit) as error:  # noqa: BLE001
            complain(f"The installed plug-in {entry.name} is left out: {type(error).__name__}: {error}")
