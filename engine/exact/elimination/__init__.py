"""Variable elimination, also known as bucket elimination or the junction tree algorithm."""
