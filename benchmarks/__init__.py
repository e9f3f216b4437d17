"""Speed and memory beside a plain reference. Run `python -m benchmarks --help`."""

from hypercli.cpu import set_cpu_defaults

set_cpu_defaults()  # as in the command-line tool, and for the reference too
