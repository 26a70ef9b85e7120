"""The recording and hashing of the files that a world reads."""

from tests.support.world_files import unload_worlds as unload_worlds
from tests.support.world_files import write_world
from tui_evo import load_world
from tui_evo.worlds import inputs


def test_hash_source_includes_docstring_if_code_reads_it():
    assert len({inputs.hash_source(f'"{text}"\nMAP = __doc__') for text in ("#.", ".#")}) == 2


def test_written_file_is_not_an_input():
    write_world('pathlib.Path("log.txt").write_text("1"); pathlib.Path("log.txt").read_text()')
    assert not load_world("drift.py").inputs.digests
