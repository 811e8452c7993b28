"""UAI evidence: a count, then that many pairs of a variable and its state."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.errors import FileError
from engine.formats.factor_graphs.tokens import Tokens, uncommented
from engine.formats.settings import Reading
from engine.formats.source import PACKERS, Source, companion
from engine.model import IsingModel
from engine.wording import counted


def applied(source: Source, model: IsingModel) -> IsingModel:
    """`model`, clamped by the file that `evidence=` names or else by the one beside it."""
    named = source.reading.evidence
    if named.lower() == "none":
        return model
    paths = [companion(named, source.path)] if named else beside(source.plain_path)
    if len(paths) > 1:
        choices = {f"evidence={path}": f"apply {path.name}" for path in paths}
        raise source.question(
            "two evidence files lie beside it.", choices | {"evidence=none": "apply neither"}
        )
    source.resolved["evidence"] = paths[0].name if paths else "none"
    for path in paths:
        try:
            clamps = _clamps(path, model)
        except FileError as error:
            raise FileError(f"{error} To read the model alone, add evidence=none.") from None
        found = f"evidence on {counted(len(clamps), 'spin')} from" if clamps else "no evidence in"
        source.notes.append(f"{found} {path.name}")
        model = model.clamped(clamps)
    return model


def beside(model_path: Path) -> list[Path]:
    """The evidence files that go with a model by their names: grid.uai.evid and grid.evid, packed or not."""
    stems = dict.fromkeys([model_path.name, model_path.stem])
    paths = (model_path.parent / f"{stem}.evid{packing}" for stem in stems for packing in ("", *PACKERS))
    return [path for path in paths if path.is_file() and path != model_path]


def require_none_foreign(model_path: Path, model: IsingModel) -> None:
    """Refuse to write `model` where a reader would apply evidence that changes it."""
    for path in beside(model_path):
        with suppress(FileError):
            if _clamps(path, model).items() <= model.clamps.items():
                continue
        raise FileError(
            f"Cannot write {model_path}: {path.name} lies beside it, and is not this model's evidence. "
            "Move it away, or choose another name."
        )


def _clamps(path: Path, model: IsingModel) -> dict[int, int]:
    source = Source.at(path, Reading())
    tokens = Tokens(source, uncommented(source.text))
    start = int(_counts_cases(tokens))
    end = start + 1 + 2 * tokens.count(start, "the number of observed variables")
    tokens.require_end(end, "one case of evidence")
    positions = np.arange(start + 1, end, 2)
    spins, states = tokens.whole(positions, "a variable"), tokens.whole(positions + 1, "a state")
    tokens.refuse(
        spins >= model.n, positions, f"there is no variable {{}}. They run from 0 to {model.n - 1}."
    )
    tokens.refuse(states > 1, positions + 1, "a spin's state is 0 or 1, not {}.")
    clamps: dict[int, int] = {}
    known = model.clamps
    for position, spin, value in zip(
        positions.tolist(), spins.tolist(), (2 * states - 1).tolist(), strict=True
    ):
        if clamps.setdefault(spin, value) != value:
            raise tokens.error(position, f"variable {spin} is observed in both states.")
        if known.get(spin, value) != value:
            raise tokens.error(position, f"the model rules out this state of variable {spin}, so Z = 0.")
    return clamps


def _counts_cases(tokens: Tokens) -> bool:
    """Whether the file has the older layout, which starts with the number of cases: here, one."""
    if len(tokens) < 2 or len(tokens) % 2 or tokens.values[0] != 1:
        return False
    return len(tokens) > 2 or tokens.locate(0)[0] != tokens.locate(1)[0]  # `1 0` is a pair cut short
