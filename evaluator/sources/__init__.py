"""The public benchmarks. Each module here lists its own in `BENCHMARKS`, and has a data folder for each."""
