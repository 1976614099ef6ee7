"""The probes of `tests/limits.py`, and what they are made with."""
