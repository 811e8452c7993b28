"""Population annealing, which is sequential Monte Carlo along the temperature."""
