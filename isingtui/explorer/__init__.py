"""The interactive explorer: all that needs Textual."""
