"""The search for modes, and the test of whether chains leave them."""
