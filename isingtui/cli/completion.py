"""What the shell offers when Tab is pressed."""

from collections.abc import Iterable

import typer


def words(context: typer.Context, incomplete: str) -> list[str]:
    """Families and presets first, and then the names of settings. With no match, the shell offers files."""
    from engine.experiments.presets import PRESETS
    from engine.families import FAMILIES
    from engine.methods import METHODS
    from engine.request import usable_settings

    if given := context.params.get("words"):
        source = PRESETS[given[0]].source if given[0] in PRESETS else given[0]
        offers = [
            f"{name}=" for name in usable_settings(source, METHODS) if "." not in name or "." in incomplete
        ]
    else:
        offers = [*FAMILIES, *(PRESETS if context.info_name == "sweep" else ())]
    return [offer for offer in offers if offer.startswith(incomplete)]


def methods(incomplete: str) -> list[str]:
    from engine.methods import METHODS

    return _continued(incomplete, METHODS)


def observables(incomplete: str) -> list[str]:
    from engine.observables import OBSERVABLES

    return _continued(incomplete, OBSERVABLES)


def _continued(incomplete: str, names: Iterable[str]) -> list[str]:
    earlier, comma, last = incomplete.rpartition(",")
    return [earlier + comma + name for name in names if name.startswith(last)]
