"""Markov chain Monte Carlo: moves, chains and their diagnostics, tempering, and the search for modes."""
