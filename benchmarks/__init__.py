"""Speed and memory beside a plain reference. Run `python -m benchmarks --help`."""
