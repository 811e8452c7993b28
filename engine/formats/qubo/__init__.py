"""Formats from optimisation: QUBO and max-cut lists, dimod and bqpjson."""
