"""Summaries and reports of conversations. `analysis` scores them, and `summary` and `builder` present the scores."""
