"""Run files: their format, locks and upkeep."""
