"""The plug-ins that the tables of methods and families hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module

from msgspec.structs import replace

from engine.families import FAMILIES, Family
from engine.method import Implementation, Method
from engine.methods import METHODS
from engine.plugins.declaration import Declaration, Role
from engine.plugins.plugin import Plugin

PLUGINS: dict[tuple[Role, str], Plugin] = {}


@dataclass(frozen=True)
class _PluginMethod(Method):
    plugin: Plugin = field(kw_only=True)

    @property
    def implementation(self) -> Implementation:
        import_module("scipy.sparse")  # or `model.couplings` would load it on the function's time
        return self.plugin


def built_in(role: Role, name: str) -> bool:
    taken = (*METHODS, "none") if role == "method" else FAMILIES
    return name in taken and (role, name) not in PLUGINS


def install(plugin: Plugin) -> None:
    """Give a plug-in its row."""
    own = plugin.declaration
    if PLUGINS.get((own.role, own.name)) == plugin:
        return
    if own.role == "family":
        FAMILIES[own.name] = Family(own.settings(), plugin.draw, own.summary)
    else:
        METHODS[own.name] = _PluginMethod(
            own.name,
            own.name,
            "exact" if own.exact else "sampling" if own.seeded else "fixed point",
            __name__,
            own.settings(),
            own.summary,
            plugin=plugin,
        )
    PLUGINS[own.role, own.name] = plugin


def stand_in(declaration: Declaration) -> None:
    """Unless it is loaded, give a run's plug-in a row that lets the run be shown, and computes nothing.

    The row keeps the settings of any other version, whose run may still be open.
    """
    known = PLUGINS.get((declaration.role, declaration.name), Plugin(declaration))
    if not known.function and not built_in(declaration.role, declaration.name):
        both = {one.name.lower(): one for one in (*known.declaration.parameters, *declaration.parameters)}
        install(Plugin(replace(declaration, parameters=tuple(both.values()))))


def absent(role: Role, name: str) -> bool:
    """Whether this row is only a stand-in."""
    return (role, name) in PLUGINS and PLUGINS[role, name].function is None


def plugins_among(sources: Iterable[str], methods: Iterable[str]) -> tuple[Plugin, ...]:
    named = {("family", name) for name in sources} | {("method", name) for name in methods}
    return tuple(plugin for key, plugin in PLUGINS.copy().items() if key in named)
