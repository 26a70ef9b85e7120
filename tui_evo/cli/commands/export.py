"""`tui-evo export`: writes a champion, its ancestry or a race to a file."""

import click

from tui_evo.cli import print_message, print_result
from tui_evo.cli.loading import load_champion, load_race, load_run, resolve_source_path
from tui_evo.cli.options import add_stored_world_option
from tui_evo.cli.output_files import OutputFile, check_output_files, force_option
from tui_evo.errors import SettingError, escape_unprintable
from tui_evo.export.formats import resolve_export_format
from tui_evo.files.paths import is_stream
from tui_evo.files.reading import GIF_FILE, FileFormat
lazy from tui_evo.render.film import export_ancestry_gif, export_race_gif


@click.command()
@click.argument("paths", metavar="CHAMPION...", nargs=-1, required=True)
@click.argument("out", metavar="OUT")
@click.option(
    "--ancestry",
    is_flag=True,
    help="Take a run (its name, 'last' or its file) in place of CHAMPION, and film its "
    "champion's ancestors, each in its own body.",
)
@add_stored_world_option
@force_option
def command(
    paths: tuple[str, ...], out: str, ancestry: bool, world: str | None, force: bool
) -> None:
    """Write a champion (a file, or else a run's name) in the form that OUT's suffix names.

    \b
    .gif  a looping animation at true speed, beside its run's first champion;
          of several champions, up to 32, their race
    .py   its brain, as a Python class that needs only the standard library
    .c    its brain, as standalone C99
    .csv  its trial: time, senses, controls and state, in a row for each step
    """

    def check_output(file_format: FileFormat) -> None:
        output = OutputFile("the export", out, file_format)
        check_output_files(output, inputs=map(resolve_source_path, paths), force=force)

    if ancestry:
        _require_gif("--ancestry", out)
        if len(paths) > 1:
            raise SettingError(f"--ancestry takes one run, not {len(paths)}")
        state = load_run(paths[0], world, "export --ancestry")
        check_output(GIF_FILE)
        notices = export_ancestry_gif(state, out)
    elif len(paths) > 1:
        _require_gif("a race", out)
        race = load_race(paths, world)
        check_output(GIF_FILE)
        notices = [*export_race_gif(race, out), *race.describe_differences()]
    else:
        export_format = resolve_export_format(out)
        champion = load_champion(paths[0], world, "export")
        check_output(export_format.get_file_format(champion.world))
        notices = export_format.write(champion, out)
    for notice in notices:
        print_message(notice)
    if not is_stream(out):
        print_result(f"wrote {escape_unprintable(out)}")


def _require_gif(subject: str, out: str) -> None:
    if not (out.lower().endswith(".gif") or is_stream(out)):
        raise SettingError(f"{subject} needs an OUT that ends in .gif, not {out}")
