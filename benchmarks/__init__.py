"""Times the standard ops beside their peers. Run `python -m benchmarks --help`."""
