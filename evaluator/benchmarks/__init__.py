"""Benchmarks: their items, their gold, the folders that hold them and the pinned sources of their texts."""
