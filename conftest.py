from hypercli.cpu import set_cpu_defaults

set_cpu_defaults()  # as in the command-line tool, and before any test imports torch
