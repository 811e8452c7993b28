"""The parts that views are made of. They know nothing of Ising models."""
