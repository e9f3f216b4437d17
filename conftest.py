import signal

from hypercli.cpu import set_cpu_defaults

set_cpu_defaults()  # as in the command-line tool, and before any test imports torch
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
