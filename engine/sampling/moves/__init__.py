"""Monte Carlo moves. Each leaves the Gibbs distribution invariant."""
