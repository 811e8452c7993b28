"""Summing over all 2ⁿ states."""
