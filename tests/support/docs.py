"""Extracts the manual's examples, and runs its commands with small budgets."""

import re
import shlex
from importlib import import_module
from itertools import takewhile

from tui_evo.cli import COMMANDS

CAPS = {"trials": 256, "seeds": 2, "generations": 4, "seconds": 0.02}
EXPERIMENT_CAPS = {name: CAPS[name] for name in ("trials", "seeds")}
SHELL_OPERATOR = re.compile(r"\d?[<>|&;]")


def extract_examples(text):
    """Yield the source of each Python block, and the arguments of each `tui-evo` command."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield code
        elif language == "sh":
            joined = code.replace("\\\n", " ")
            for line in re.findall(r"^(?:nohup )?tui-evo(?: .*)?$", joined, re.MULTILINE):
                words = shlex.split(line.removeprefix("nohup "), comments=True)[1:]
                yield list(takewhile(lambda word: not SHELL_OPERATOR.match(word), words))


def run_command(cli, arguments):
    """Run a documented command within `CAPS`. Only parse one that needs a terminal."""
    name = arguments[0] if arguments and arguments[0] in COMMANDS else "app"
    flags = arguments if name == "app" else arguments[1:]
    if not {"--help", "-h", "--version"} & set(flags):
        import_module(f"tui_evo.cli.commands.{name}").command.make_context(name, list(flags))
    if name in ("app", "watch") or "--cluster" in flags:
        return
    caps = {key: cap for key, cap in CAPS.items() if f"--{key}" in flags}
    caps = EXPERIMENT_CAPS if name == "compare" else caps
    # The last occurrence of a flag takes effect.
    code, _, errors = cli(*arguments, *(f"--{key}={cap}" for key, cap in caps.items()))
    assert code == 0, f"tui-evo {shlex.join(arguments)}\n{errors}"
