"""Checks the manual: its examples, documented names, links and generated pages.

Each page's ```python blocks and `tui-evo` lines run in order, in one directory and this process.
Budgets are reduced to `CAPS`, so this tests that the examples work, not that their figures hold.
A command that needs a terminal or a cluster only has its flags checked.
The lessons are run in full by their own tests.
"""

import ast
import inspect
import re
import runpy
import shutil
from pathlib import Path

import pytest

import tui_evo
from scripts.generate_reference import generate_pages
from tests.support.docs import extract_examples, run_command
from tests.support.paths import ROOT
from tui_evo import kit
from tui_evo.render.film import export_ancestry_gif

MARKDOWN_FILES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("snap*/*.md")])
PAGES = {
    str(page.relative_to(ROOT)): examples
    for page in MARKDOWN_FILES
    if (examples := list(extract_examples(page.read_text())))
}


@pytest.mark.parametrize("page", [page for page in PAGES if not page.endswith("lessons.md")])
def test_page_examples_run_without_error(page, cli, small_experiments, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for directory in ("snapshots", "examples"):
        shutil.copytree(ROOT / directory, directory)
    names = {}
    for number, example in enumerate(PAGES[page]):
        if isinstance(example, str):
            script = tmp_path / f"example_{number}.py"
            script.write_text(example)
            names = runpy.run_path(str(script), names, "__main__")
        else:
            run_command(cli, example)


def test_extract_examples_handles_continuations_and_redirection():
    page = (
        "```sh\nmake\nnohup tui-evo runs \\\n --json > log &  # why\n```\n```python\nx = 1\n```\n"
    )
    assert list(extract_examples(page)) == [["runs", "--json"], "x = 1\n"]
    assert {"docs/reference/python-api.md", "docs/tutorials/lessons.md"} <= PAGES.keys()


@pytest.mark.parametrize(("path", "expected"), generate_pages().items(), ids=lambda _: "page")
def test_generated_page_is_current(path, expected):
    assert path.read_text() == expected, f"{path.name} is stale: run `make docs`"


def read_prose(path):
    """Return the Markdown in `path` without its fenced code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def find_broken_links(path):
    """Yield each relative link in `path` whose file or heading anchor does not exist."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(path)):
        relative_path, _, anchor = link.partition("#")
        target = path.parent / relative_path if relative_path else path
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield link


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_and_anchors_resolve():
    assert [(path, link) for path in MARKDOWN_FILES for link in find_broken_links(path)] == []


def test_find_broken_links_reports_missing_file_and_anchor(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A, b\n[1](#a-b) [2](page.md#c) [3](other.md) [4](https://example.org)")
    assert list(find_broken_links(page)) == ["page.md#c", "other.md"]


def test_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked_paths = {index.parent / link for link in re.findall(r"\]\((.+?)\)", index.read_text())}
    assert set(ROOT.glob("docs/**/*.md")) - linked_paths == {index}


def test_pages_named_in_source_exist():
    sources = [*ROOT.glob("tui_evo/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    pages = {page for path in sources for page in re.findall(r"docs/\S+\.md", path.read_text())}
    assert {page for page in pages if not (ROOT / page).exists()} == set()


def evaluate_documented_expression(source, namespace):
    """Evaluate `source`, passing each named argument by keyword, to check the parameter's name."""
    node = ast.parse(source, mode="eval").body
    if isinstance(node, ast.Call):
        parameters = inspect.signature(eval(ast.unparse(node.func), namespace)).parameters
        keyword_names = [
            name for name, each in parameters.items() if each.kind is not each.POSITIONAL_ONLY
        ]
        is_positional_only = len(keyword_names) < len(parameters)
        if not is_positional_only and all(isinstance(each, ast.Name) for each in node.args):
            node.keywords += [ast.keyword(argument.id, argument) for argument in node.args]
            node.args = []
    return eval(ast.unparse(node), namespace)


def test_every_documented_name_can_be_imported_and_called(experiments_in_this_process):
    """Evaluates each entry of the Python API's tables, and each kit name in the kit's reference."""
    world = tui_evo.Walker()
    run = tui_evo.Run(world, population=4)
    report = run.step()
    run.champion.save("champion.json")
    experiment_arguments = {"vary": {"elites": [0, 2]}, "seeds": 2, "trials": 64}
    result = tui_evo.compare(world, **experiment_arguments)
    policy = run.champion.policy()
    namespace = {
        **{name: getattr(tui_evo, name) for name in tui_evo.__all__},
        **experiment_arguments,
        **dict.fromkeys(("threads", "cluster")),
        "export_ancestry_gif": export_ancestry_gif,
        "world": world,
        "run": run,
        "report": report,
        "state": run.state,
        "champion": run.champion,
        "policy": policy,
        "result": result,
        "arm": result.arms[0],
        "finding": tui_evo.verify("champion.json")[0],
        "name": "xor",
        "settings": {},
        "genomes": [run.champion.weights],
        "weights": run.champion.weights,
        "senses": [0.0] * len(policy.senses),
        "until_solved": False,
        "paths": ["champion.json"],
    }
    paths = {"run": "a.run", "champion": "champion.json", "result": "a.csv"}
    api_page = read_prose(ROOT / "docs/reference/python-api.md")
    first_cells = " ".join(re.findall(r"^\|([^|]*)", api_page, re.MULTILINE))
    api_entries = re.findall(r"`(.+?)`", first_cells)
    for entry in api_entries:
        path = paths.get(entry.partition(".")[0].lower(), "a.gif")
        evaluate_documented_expression(entry, namespace | {"path": path})
    assert {re.match(r"\w+", entry)[0] for entry in api_entries} >= {*tui_evo.__all__} - {
        "UserError"
    }

    namespace = {
        **{name: getattr(kit, name) for name in kit.__all__},
        **dict.fromkeys(("x", "y", "left", "bottom", "low", "angle", "x1", "y1", "reward"), 0.0),
        **dict.fromkeys(("right", "top", "high", "radius", "width", "height", "x2", "y2"), 1.0),
        **dict.fromkeys(("name", "help", "meaning", "unit", "text", "default"), "a"),
        "ink": kit.Ink.STAR,
        "points": [(0, 0), (1, 0), (0, 1)],
        "walls": kit.walls_from([(2, -1, 2, 1)]),
        "reach": 10.0,
        "read": bytes.decode,
        "state": (),
        "steps": 1,
    }
    kit_page = read_prose(ROOT / "docs/reference/kit.md").replace(", ...]", "]")
    kit_entries = re.findall(
        rf"\b(?:{'|'.join(kit.__all__)})(?:\([^`}}]*(?:}}[^`]*)?\)|\.\w+|(?=`))", kit_page
    )
    for entry in kit_entries:
        evaluate_documented_expression(entry, namespace)
    assert {re.match(r"\w+", entry)[0] for entry in kit_entries} == set(kit.__all__)
