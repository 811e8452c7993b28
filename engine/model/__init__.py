"""The Ising model: its numbers, its graph, and clamping."""

from engine.model.ising import IsingModel, require_model

__all__ = ["IsingModel", "require_model"]
