"""Help texts and usage errors."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("evolve", 2, "exactly one of"),
        ("evolve --seconds 1 --trials 5", 2, "exactly one of"),
        ("evolve --seconds 1 --population 2", 2, "from 4 to 100,000"),
        ("evolve --seconds 1 --colour red", 2, "--colour"),
        ("evolve --seconds 999 --out nowhere/c.json", 1, "nowhere/c.json: its folder does not"),
        ("evolve --seconds 999 --out .", 1, "a folder, not a file"),
        ("evolve --seconds 999 --out c --history ./c", 2, "a file of its own"),
        ("score missing.json", 1, "missing.json: no such file"),
    ],
)
def test_invalid_arguments_give_one_line_and_exit_code(cli, arguments, code, message):
    result = cli(*arguments.split())
    assert result[:2] == (code, "")
    assert message in result[2]
    assert result[2].count("\n") == 1


def test_help_lists_commands_before_options(cli):
    _, output, _ = cli("--help")
    assert output.index("  evolve ") < output.index("Options:")


@pytest.mark.parametrize("command", [[], ["evolve"], ["compare"]])
def test_help_shows_world_options_only_for_selected_world(cli, command):
    _, general_help, _ = cli(*command, "--help")
    _, flappy_help, _ = cli(*command, "--world", "flappy", "--help")
    assert "--terrain" not in general_help
    assert "--gap" not in general_help
    assert "--gap" in flappy_help
    assert "--objective" in flappy_help
    assert "(walker)" not in flappy_help
