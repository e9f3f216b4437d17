"""hyper models"""

from hypercli.cli.options import Json
from hypercli.cli.output import print_json_once, print_table, say
from hypercli.registry import list_models
from hypercli.shipped import preset_names


def command(as_json: Json = False) -> None:
    """List the models that can be trained.

    Example: hyper models
    """
    models = list_models()
    if as_json:
        entries = [
            {"name": name, "description": text, "presets": preset_names(name)}
            for name, text in models.items()
        ]
        print_json_once({"models": entries})
        return
    print_table(["model", "description"], models.items(), text_columns=2)
    say()
    say("`hyper settings MODEL` lists a model's settings.")
    say("A PyTorch module of your own is named as module:Class.")
