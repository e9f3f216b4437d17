"""Process-wide settings that torch reads from the environment when it loads."""

import os


def set_cpu_defaults() -> None:
    """Call before torch is imported. Variables that the user has set are kept."""
    # Without huge pages, faults on fresh activations take half of a large training step.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Threads that spin while they wait slow training many times over once jobs share the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
