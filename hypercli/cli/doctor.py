"""hyper doctor"""

import logging

from hypercli.cli.options import Json
from hypercli.cli.output import print_json_once, say

log = logging.getLogger(__name__)


def command(as_json: Json = False) -> None:
    """Test which devices and kernels work on this machine.

    It gives the reason for each failure. Paste its output into a bug report.

    Example: hyper doctor
    """
    from hypercli.engine.doctor import doctor

    log.info("Testing each device. Building the kernels can take a minute.")
    found = doctor()
    if as_json:
        print_json_once(found.model_dump())
        return
    say(found.system)
    say(", ".join(f"{name} {version or 'none'}" for name, version in found.versions.items()))
    for name, value in found.variables.items():
        say(f"{name}={value}")
    for device in found.devices:
        say()
        say(f"{device.device}: {device.about}")
        shown: set[str | None] = {None}  # the stages that are skipped after a failure repeat its reason
        for stage in device.stages:
            say(f"  {stage.status:<8}{stage.name:<15}{stage.seconds:5.1f} s  {stage.about}")
            if stage.reason not in shown:
                say(f"{'':10}{stage.reason}")
            shown.add(stage.reason)
    default = found.default
    extras = ", CUDA graphs" * default.cuda_graph + ", several seeds at once" * default.side_by_side
    say()
    say(f"A long training uses {default.device}, the {default.backend} back end{extras}.")
    for line in found.advice:
        say(line)
