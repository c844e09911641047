"""Measurements, each against a baseline in the same run. Run one as `python -m bench.NAME`."""
