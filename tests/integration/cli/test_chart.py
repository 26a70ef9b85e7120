"""`tui-evo chart`, and `compare --chart`."""

import csv
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from tests.support.runs import create_evolved_run
from tui_evo import Walker


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def read_svg_text(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


def test_chart_has_labels_and_escapes_run_name(cli):
    name = "=$x^$ <&>"
    cli("evolve", "--generations", 3, "--seed", 5, "--name", name, "--history", "history.csv")
    for out in ("c.svg", "c.svg", "c.csv", "c.csv"):  # the second call replaces the first's file
        assert cli("chart", name, out) == (0, f"wrote {out}\n", "")
    for label in (name, "Generation", "Score (widths)", "best so far", "seed=5"):
        assert label in read_svg_text("c.svg")
    medians = [row for row in read_csv_rows("c.csv") if row["curve"].startswith("median")]
    assert [row["y"] for row in medians] == [row["median"] for row in read_csv_rows("history.csv")]
    assert medians[0]["plot"].startswith(f"'{name}")


def test_chart_replaces_other_image_only_with_force(cli):
    create_evolved_run(Walker(), 1).save("one.run")
    Image.new("RGB", (2, 2)).save("photo.png")
    assert "it exists and is not a chart" in cli("chart", "one.run", "photo.png")[2]
    assert cli("chart", "one.run", "photo.png", "--force")[0] == 0
    assert cli("chart", "one.run", "photo.png")[0] == 0
    assert "ends in .svg, .png or .csv" in cli("chart", "one.run", "c.pdf")[2]


def test_compare_rejects_too_many_plots_before_running(cli):
    formulas = ",".join(f"distance+{number}" for number in range(9))
    code, out, errors = cli("compare", "--vary", f"objective={formulas}", "--chart", "c.png")
    assert (code, out) == (2, "")
    assert "up to 8 worlds or objectives" in errors
