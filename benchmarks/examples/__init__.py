"""Times the ops of examples/specs. Run `python -m benchmarks.examples --help`."""
