"""Plug-ins on their way to a worker, which can import neither a notebook nor the user's file."""

import pickle
import sys
import threading
from typing import cast

from engine.errors import PluginError
from engine.plugins.loading import installed_packages
from engine.plugins.plugin import Plugin

_turn = threading.Lock()
"""cloudpickle has one list, for the whole process, of the modules that go by value."""


def packed(plugin: Plugin) -> tuple[str, bytes]:
    """The function goes by value, with what it uses of its own module, unless that has an entry point."""
    import cloudpickle

    name, function = plugin.declaration.name, getattr(plugin.function, "func", plugin.function)
    home = sys.modules.get(getattr(function, "__module__", ""))
    if home and home.__name__.partition(".")[0] in (*installed_packages, "engine"):
        home = None
    with _turn:
        if registered := home and home.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(home)
        try:
            return name, cloudpickle.dumps(plugin)
        except Exception as error:
            raise PluginError(f"The plug-in {name} cannot be sent to workers: {error}.") from error
        finally:
            if registered:
                cloudpickle.unregister_pickle_by_value(home)


def unpacked(name: str, data: bytes) -> Plugin:
    try:
        return cast(Plugin, pickle.loads(data))
    except Exception as error:
        raise PluginError(
            f"A worker cannot load the plug-in {name}: {error}. Give every worker the same Python, "
            "and all that the plug-in imports."
        ) from error
