"""Draws a network's weight matrix as a heat map."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tui_evo.render.cells import CellGrid, draw_border_labels
from tui_evo.render.network_graph import (
    Activations,
    NetworkGraph,
    get_activation_glyph,
    get_label_ink,
    get_visible_range,
)
from tui_evo.shapes import Ink

_SHADES = np.array([ord(shade) for shade in "·░▒▓█"])
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH, _MAX_ROW_HEIGHT = 3, 7, 3  # cells
_MAX_HEADING_LENGTH = 7
_SATURATION_PERCENTILE = 95


class HeatMap:
    """A weight matrix with a cursor: a row for each source node, a column for each target.

    The rows are the undelayed sources, then the delayed ones, then the biases.
    """

    def __init__(self, graph: NetworkGraph) -> None:
        self.graph, self._row, self._column = graph, 0, 0
        current_sources = sorted(
            {*graph.input_nodes, *graph.hidden_nodes, *graph.sources[~graph.delayed].tolist()}
        )
        delayed_sources = np.unique(graph.sources[graph.delayed]).tolist()
        self._sources: list[int] = current_sources + delayed_sources
        self._targets = range(graph.input_nodes.stop, len(graph.names))
        self._labels = [
            *(graph.names[node] for node in current_sources),
            *(f"last {graph.names[node]}" for node in delayed_sources),
            "bias",
        ]
        rows = np.where(
            graph.delayed,
            len(current_sources) + np.searchsorted(delayed_sources, graph.sources),
            np.searchsorted(current_sources, graph.sources),
        )
        self._weights = np.full((len(self._labels), len(self._targets)), np.nan)  # NaN: no link
        self._weights[rows, graph.targets - self._targets.start] = graph.weights
        self._weights[-1] = [neuron.bias for neuron in graph.network.neurons]
        self._is_new = np.zeros(self._weights.shape, bool)
        for source, target in graph.innovations.links:
            links = (graph.sources == source) & (graph.targets == target)
            self._is_new[rows[links], target - self._targets.start] = True

        magnitudes = abs(self._weights) * np.append(graph.scales[self._sources], 1)[:, None]
        saturation = np.nanpercentile(magnitudes, _SATURATION_PERCENTILE) or 1.0
        shades = np.nan_to_num(magnitudes / saturation).clip(0, 1) * (len(_SHADES) - 1)
        self._codes = np.where(np.isnan(magnitudes), ord(" "), _SHADES[np.ceil(shades).astype(int)])

    @property
    def selected_node(self) -> int:
        """The node of the cursor's row or, in the bias row, of its column."""
        if self._row < len(self._sources):
            return self._sources[self._row]
        return self._targets[self._column]

    def select_node(self, node: int) -> None:
        """Move the cursor to the row of `node`, or to its bias if it is not a source."""
        if node in self._sources:
            self._row = self._sources.index(node)
            self.move_cursor(0, 0)
        else:
            self._row, self._column = len(self._sources), self._targets.index(node)

    def move_cursor(self, column_offset: int, row_offset: int) -> None:
        """Move the cursor, wrapping around and skipping columns with no link in its row."""
        self._row = (self._row + row_offset) % len(self._labels)
        if linked := self._find_linked_columns([self._row]):
            nearest = int(abs(np.array(linked) - self._column).argmin())
            self._column = linked[(nearest + column_offset) % len(linked)]

    def _find_linked_columns(self, rows: Sequence[int]) -> list[int]:
        """Return the columns that have a link in any of `rows`."""
        return np.flatnonzero(~np.isnan(self._weights[list(rows)]).all(axis=0)).tolist()

    def draw(self, cells: CellGrid, activations: Activations) -> None:
        """Draw the part of the matrix around the cursor into the bordered grid `cells`."""
        graph, (row_count, column_count) = self.graph, self._weights.shape
        left = min(max(map(len, self._labels)) + 5, cells.width // 2)
        available_width = cells.width - left - 1
        column_width = min(
            max(available_width // column_count, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH
        )
        heading_length = min(
            max(len(graph.get_short_name(node)) for node in self._targets), _MAX_HEADING_LENGTH
        )
        top = 2 + (1 if heading_length < column_width else heading_length)
        available_height = cells.height - 1 - top
        row_height = min(max(available_height // row_count, 1), _MAX_ROW_HEIGHT)
        rows = get_visible_range(
            row_count, available_height // row_height, self._row / max(row_count - 1, 1)
        )
        nonempty_columns = sorted({self._column, *self._find_linked_columns(rows)})
        scroll_fraction = nonempty_columns.index(self._column) / max(len(nonempty_columns) - 1, 1)
        columns = [
            nonempty_columns[index]
            for index in get_visible_range(
                len(nonempty_columns), available_width // column_width, scroll_fraction
            )
        ]
        if not rows or not columns:
            return
        self._draw_column_headings(cells, activations, columns, left, top, column_width)

        visible = np.ix_(rows, columns)
        is_negative = self._weights[visible] < 0
        inks = np.where(is_negative, Ink.PUSH, Ink.PULL)
        inks[[self._is_ablated(row, activations) for row in rows]] = Ink.FAINT
        area = np.s_[top : top + len(rows) * row_height, left : left + len(columns) * column_width]
        cells.codes[area] = self._codes[visible].repeat(row_height, 0).repeat(column_width, 1)
        cells.inks[area] = inks.repeat(row_height, 0).repeat(column_width, 1)
        cells.codes[area][:, ::column_width] = ord(" ")
        cells.codes[area][::row_height, 1::column_width][is_negative] = ord("-")
        for row_index, column_index in np.argwhere(self._is_new[visible]).tolist():
            cells.write(
                left + column_index * column_width + 2, top + row_index * row_height, "★", Ink.STAR
            )
        for index, row in enumerate(rows):
            self._draw_row_label(cells, activations, row, top + index * row_height, left)
        cursor_cell = (
            left + columns.index(self._column) * column_width,
            top + rows.index(self._row) * row_height,
        )
        cells.write(*cursor_cell, "▸", Ink.ACCENT)

        legend = [("░▒▓█ +", Ink.PULL), ("  -░▒▓█", Ink.PUSH)]
        draw_border_labels(
            cells, 0, [("Weights", Ink.TITLE), (" · row to column", Ink.MUTED)], legend
        )
        weight = self._weights[self._row, self._column]
        value = "no link" if np.isnan(weight) else f"{weight:+z.2f}"
        status = f"{self._labels[self._row]} → {graph.names[self._targets[self._column]]}: {value}"
        scroll_arrows = "↑↓" if len(rows) < row_count else ""
        scroll_arrows += "←→" if len(columns) < column_count else ""
        draw_border_labels(
            cells, cells.height - 1, [(status, Ink.TEXT)], [(scroll_arrows, Ink.MUTED)]
        )

    def _is_ablated(self, row: int, activations: Activations) -> bool:
        return row < len(self._sources) and self._sources[row] in activations.ablated_nodes

    def _draw_column_headings(
        self,
        cells: CellGrid,
        activations: Activations,
        columns: Sequence[int],
        left: int,
        top: int,
        column_width: int,
    ) -> None:
        """Write the last word of each column's name, under the prefix that its group shares."""
        graph, nodes = self.graph, [self._targets[column] for column in columns]
        starts = {node: left + 1 + index * column_width for index, node in enumerate(nodes)}
        for prefix, group in groupby(nodes, lambda node: graph.names[node].rpartition(" ")[0]):
            first, *others = group
            width = column_width * (1 + len(others)) - 1
            if prefix:
                cells.write(starts[first], 1, f"{prefix} ".ljust(width, "─")[:width], Ink.MUTED)
        for node, start in starts.items():
            heading = graph.get_short_name(node)[:_MAX_HEADING_LENGTH]
            pieces = [heading] if len(heading) < column_width else list(heading)  # vertical if long
            ink = get_label_ink(graph, activations, node, node == self._targets[self._column])
            for row, piece in enumerate(pieces, top - len(pieces)):
                cells.write(start, row, piece, ink)

    def _draw_row_label(
        self, cells: CellGrid, activations: Activations, row: int, cell_row: int, left: int
    ) -> None:
        is_selected, graph = row == self._row, self.graph
        ink = Ink.ACCENT if is_selected else Ink.MUTED
        if row < len(self._sources):
            node = self._sources[row]
            ink = get_label_ink(graph, activations, node, is_selected)
            glyph, glyph_ink = get_activation_glyph(graph, activations, node)
            if self._sources.index(node) == row:
                cells.write(
                    left - 3, cell_row, ("-" if glyph_ink is Ink.PUSH else " ") + glyph, glyph_ink
                )
            if node in graph.masked_inputs:
                cells.write(left + 1, cell_row, "taken away", Ink.FAINT)
        cells.write(
            1, cell_row, (("▸" if is_selected else " ") + self._labels[row])[: left - 4], ink
        )
