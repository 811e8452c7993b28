"""All that reads and writes people's tables: CSV and its kin, and Excel sheets."""
