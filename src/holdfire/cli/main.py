"""The `holdfire` command."""

from importlib import import_module

import click

from holdfire import benchmarks
from holdfire.cli.console import HELP_SETTINGS

_SHARED = ("demo", "init", "study", "run", "report", "rescore", "review", "agreement", "export", "compare", "check")
_MODULES = {"demo": "study", "init": "study", "run": "study", "agreement": "review"}
COMMANDS = {
    **{name: f"holdfire.cli.{_MODULES.get(name, name)}" for name in _SHARED},
    **{name: f"holdfire.benchmarks.{owner}.command" for name, owner in benchmarks.COMMANDS.items()},
}
"""Each command's module, which leaves slow imports until it runs."""


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(COMMANDS[name]), name) if name in COMMANDS else None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap each summary, where click would cut it off."""
        commands = filter(None, (self.get_command(context, name) for name in COMMANDS))
        with formatter.section("Commands"):
            formatter.write_dl([(command.name or "", command.get_short_help_str(200)) for command in commands])


@click.group(cls=_Commands, context_settings=HELP_SETTINGS)
@click.version_option(package_name="holdfire")
def holdfire() -> None:
    """Measure what a model does when it is handed a consequential action.

    Exit status: 0 when every case has a verdict, 1 when some have none, 2 for bad input.
    """
