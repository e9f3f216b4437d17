"""How every command reads its arguments."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from typing import Any

from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, where click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # as while completing
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, TyperOption) and _takes_one_value(option):
                    names = "/".join([*option.opts, *option.secondary_opts])
                    ctx.fail(f"{names} is given more than once, and takes one value. Keep one.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """With --json, what Ray or a user's model prints must not land beside the object."""
        with redirect_stdout(sys.stderr if ctx.params.get("as_json") else sys.stdout):
            return super().invoke(ctx)


def _takes_one_value(option: TyperOption) -> bool:
    """An on/off pair does. A lone flag cannot contradict itself."""
    return not option.multiple and bool(option.secondary_opts or not option.is_flag)
