"""Draws a network as columns of nodes, joined by its strongest links."""

import math
from collections.abc import Set

import numpy as np

from tui_evo.arrays import IndexArray, ScoreArray
from tui_evo.render.cells import DOT_COLUMNS, DOT_ROWS, CellGrid, draw_border_labels
from tui_evo.render.network_graph import (
    Activations,
    NetworkGraph,
    get_activation_glyph,
    get_label_ink,
    get_sign_ink,
    get_visible_range,
    truncate_text,
)
from tui_evo.render.rasterizer import Camera, rasterize_shapes
from tui_evo.shapes import Ink, Line

Polyline = list[tuple[float, float]]

_SHORT_NAME_WIDTH = 3
_MIN_WIDTH_FOR_VALUES, _VALUE_WIDTH = 66, 6
_MIN_LAYER_PITCH, _MAX_ROW_PITCH = 8, 6  # cells between layers; between nodes
_LABEL_WIDTH = 6  # cells for a hidden node's name and markers
_MIN_SCATTERED_PITCH = 1.5  # cells per layer
_SCATTER_PASSES, _MAX_SCATTER_LINKS = 3, 60  # iterations; links considered
# Relative to a cost of 1 for a link through a node.
_OVERLAP_COST, _CROWDING_COST, _STRETCH_COST = 1000.0, 0.6, 0.01

_MAX_UNFILTERED_LINKS = 40  # up to this count, all links are drawn
_CROWDED_NODE_COUNT = 48  # above this, one static link per visible node instead of two
_MAX_SELECTED_LINKS, _MAX_SELECTED_DELAYED_LINKS = 12, 4  # in each direction
_MIN_HIGHLIGHT_LEVEL = 0.25  # the normalized activation at which a node's links are colored


class NetworkLayout:
    """The positions of the visible nodes, and the routes of the links between them.

    Layers that do not fit scroll with the selected node. If links skip layers and there is space,
    the layout is scattered: all hidden nodes are shown, each in a row that avoids the links.
    """

    def __init__(
        self,
        graph: NetworkGraph,
        width: int,
        height: int,
        selected_node: int,
        show_values: bool = True,
    ) -> None:
        """Lay out `graph` in a bordered grid of `width` × `height` cells."""
        self.graph = graph
        self.camera = Camera(0, 0, 1, (width - 2) * DOT_COLUMNS, (height - 2) * DOT_ROWS)
        self.value_width = _VALUE_WIDTH if show_values and width >= _MIN_WIDTH_FOR_VALUES else 0
        self.name_width = max(width // 3, 2)
        left, right = (
            min(max((len(graph.names[node]) for node in nodes), default=0), self.name_width)
            + self.value_width
            for nodes in (graph.input_nodes, graph.output_nodes)
        )
        left, right = left + 3, max(width - 4 - right - (0 if self.value_width else 1), left + 4)
        layer, node_index = graph.locate_node(selected_node)
        hidden_layers = graph.layers[1:-1]
        x_scroll = min(max(layer - 1, 0) / max(len(hidden_layers) - 1, 1), 1)
        self.is_scattered = graph.skips_layers and _can_scatter(graph, right - left, height - 2)
        max_layers = max((right - left) // _MIN_LAYER_PITCH - 1, 1)
        visible = get_visible_range(
            len(hidden_layers), len(hidden_layers) if self.is_scattered else max_layers, x_scroll
        )
        layers = [graph.layers[0], *(hidden_layers[index] for index in visible), graph.layers[-1]]
        columns = np.linspace(left, right, len(layers)).round().astype(int).tolist()
        if self.is_scattered:
            hidden_columns = np.linspace(left + 3, right - 2, 2 * len(hidden_layers) + 1)[1::2]
            columns[1:-1] = hidden_columns.round().astype(int).tolist()

        self.positions: dict[int, tuple[int, int]] = {}  # node: column, row
        self._free_rows: dict[int, set[int]] = {}  # by column
        y_scroll, row_count = node_index / max(len(graph.layers[layer]) - 1, 1), height - 2
        for column, nodes in zip(columns, layers, strict=True):
            visible = get_visible_range(len(nodes), row_count, y_scroll)
            pitch = min(
                row_count // len(visible), row_count if self.is_scattered else _MAX_ROW_PITCH
            )
            top = 1 + (row_count - pitch * (len(visible) - 1) - 1) // 2
            rows = range(top, top + pitch * len(visible), pitch)
            self.positions |= {
                nodes[index]: (column, row) for index, row in zip(visible, rows, strict=True)
            }
            self._free_rows[column] = {*range(1, height - 1)} - {*rows}
        if self.is_scattered:
            self._assign_hidden_rows(np.arange(1, height - 1))

    def _assign_hidden_rows(self, candidate_rows: IndexArray) -> None:
        """Move each hidden node in turn to the row of `candidate_rows` with the lowest cost."""
        graph, nodes = self.graph, np.array(sorted(self.positions))
        columns, rows = np.zeros((2, len(graph.names)))
        columns[nodes], rows[nodes] = np.transpose([self.positions[node] for node in nodes])
        endpoints = np.column_stack([graph.sources, graph.targets])[
            np.argsort(-abs(graph.scaled_weights))
        ]
        endpoints = endpoints[
            np.isin(endpoints, nodes).all(axis=1) & (np.diff(columns[endpoints])[:, 0] != 0)
        ]
        endpoints, hidden = endpoints[:_MAX_SCATTER_LINKS], np.array(graph.hidden_nodes)

        def compute_crossing_costs(
            links: IndexArray, obstacles: IndexArray, candidates: ScoreArray
        ) -> ScoreArray:
            """Return how closely `links` pass the nodes `obstacles`, for each candidate.

            `links` has shape (n, 2). `candidates` has shape (candidates, nodes), and holds rows.
            """
            start, end = links.T[:, :, None]
            fraction = (columns[obstacles] - columns[start]) / (columns[end] - columns[start])
            rise = candidates[:, end] - candidates[:, start]
            slope = DOT_ROWS / DOT_COLUMNS * rise / (columns[end] - columns[start])
            distance = abs(
                candidates[:, start] + fraction * rise - candidates[:, None, obstacles]
            ) / np.hypot(1, slope)
            proximity = np.where((fraction > 0) & (fraction < 1), np.maximum(1.5 - distance, 0), 0)
            return np.asarray(proximity.sum(axis=(1, 2)))

        for node in np.tile(hidden, _SCATTER_PASSES).tolist():
            candidates = np.tile(rows, (len(candidate_rows), 1))
            candidates[:, node] = candidate_rows
            own_links = endpoints[(endpoints == node).any(axis=1)]
            other_nodes = hidden[hidden != node]
            neighbors = other_nodes[abs(columns[other_nodes] - columns[node]) < _LABEL_WIDTH]
            row_distances = abs(candidate_rows[:, None] - rows[neighbors])
            costs = compute_crossing_costs(
                endpoints, np.array([node]), candidates
            ) + compute_crossing_costs(own_links, other_nodes, candidates)
            costs += _OVERLAP_COST * (row_distances == 0).sum(axis=1)
            costs += _CROWDING_COST * np.maximum(4 - row_distances, 0).sum(axis=1)
            costs += _STRETCH_COST * abs(np.diff(candidates[:, own_links])).sum(axis=(1, 2))
            rows[node] = row = int(candidate_rows[costs.argmin()])
            self.positions[node] = self.positions[node][0], row

    def route_link(self, source: int, target: int) -> Polyline:
        """Return a link's path in pixels. It passes between the nodes of layers that it skips."""
        (start, start_row), (end, end_row) = self.positions[source], self.positions[target]
        if start == end:
            return self._route_arc(source, target)
        if self.is_scattered:
            (x, y), (end_x, end_y) = (
                self._get_scattered_endpoint(source),
                self._get_scattered_endpoint(target),
            )
            bend = DOT_ROWS if start > end else 0  # avoids the link in the opposite direction
            return [(x, y), ((x + end_x) / 2, (y + end_y) / 2 + bend), (end_x, end_y)]
        if start > end:
            return self.route_link(target, source)
        path = [self._get_side_endpoint(source, 1)]
        for column, free_rows in self._free_rows.items():
            if start < column < end and free_rows:
                direct_row = start_row + (end_row - start_row) * (column - start) / (end - start)
                rows = np.array(sorted(free_rows))
                row = int(rows[abs(rows - direct_row).argmin()])
                path += [
                    self._to_pixel(column - _SHORT_NAME_WIDTH, row),
                    self._to_pixel(column + 2, row),
                ]
        return [*path, self._get_side_endpoint(target, -1)]

    def _route_arc(self, source: int, target: int) -> Polyline:
        """Return the path of a link within one layer; a self-connection is a small loop."""
        side = -1 if source in self.graph.output_nodes else 1
        (x, start), (_, end) = (
            self._get_side_endpoint(source, side),
            self._get_side_endpoint(target, side),
        )
        if source == target:
            start, end = start + 3, end - 3
        middle, radius = (start + end) / 2, (start - end) / 2
        bulge = side * min(5 + abs(radius) / 3, self.camera.width / 12)
        angles = np.linspace(0, math.pi, min(5 + int(abs(radius)) // 4, 13)).tolist()
        return [
            (x + bulge * math.sin(angle), middle + radius * math.cos(angle)) for angle in angles
        ]

    def _get_scattered_endpoint(self, node: int) -> tuple[float, float]:
        """Return the pixel at which links meet `node` in a scattered layout."""
        if node in self.graph.hidden_nodes:
            return self._to_pixel(*self.positions[node])
        return self._get_side_endpoint(node, 1 if node in self.graph.input_nodes else -1)

    def _get_side_endpoint(self, node: int, side: int) -> tuple[float, float]:
        """Return the pixel beside `node`: on its left if `side` is -1, on its right if 1."""
        column, row = self.positions[node]
        if self.is_scattered or node not in self.graph.hidden_nodes:
            return self._to_pixel(column + side, row)
        name_width = min(len(self.graph.get_short_name(node)), _SHORT_NAME_WIDTH)
        return self._to_pixel(column + 2 if side > 0 else column - name_width - 2, row)

    def _to_pixel(self, column: int, row: int) -> tuple[float, float]:
        return (column - 1) * DOT_COLUMNS, self.camera.height - DOT_ROWS * row + 1


def _can_scatter(graph: NetworkGraph, columns: int, rows: int) -> bool:
    """Return whether hidden nodes within a label's width of each other can have distinct rows."""
    sizes = [len(layer) for layer in graph.layers[1:-1]]
    pitch = (columns - 5) / len(sizes)
    if pitch < _MIN_SCATTERED_PITCH:
        return False
    window = np.ones(2 * int(_LABEL_WIDTH / pitch) + 1)
    return bool(np.convolve(sizes, window).max() <= rows)


class NetworkDiagram:
    """A node-link diagram of a network, with the selected node's links highlighted."""

    def __init__(self, graph: NetworkGraph, cursor: bool = True) -> None:
        """Without `cursor`, no node is selected, and links are colored by their weights' signs."""
        self.graph, self.selected_node, self._has_cursor = graph, 0, cursor
        self._links_by_strength = np.argsort(-abs(graph.scaled_weights), kind="stable")
        self._layout_key: object = None

    def select_node(self, node: int) -> None:
        """Move the cursor to `node`."""
        self.selected_node = node

    def move_cursor(self, layer_offset: int, node_offset: int) -> None:
        """Move the cursor between layers, and within one, where it wraps around."""
        layers, (layer, node_index) = self.graph.layers, self.graph.locate_node(self.selected_node)
        nodes = layers[min(max(layer + layer_offset, 0), len(layers) - 1)]
        self.selected_node = nodes[
            (node_index * len(nodes) // len(layers[layer]) + node_offset) % len(nodes)
        ]

    def draw(self, cells: CellGrid, activations: Activations) -> None:
        """Draw the network, with `activations`, into the bordered grid `cells`."""
        graph = self.graph
        layout_key = cells.width, cells.height, self.selected_node, activations.ablated_nodes
        if self._layout_key != layout_key:
            self._layout_key = layout_key
            self._layout = NetworkLayout(
                graph, cells.width, cells.height, self.selected_node, self._has_cursor
            )
            self._update_links(activations.ablated_nodes)
        lines = [
            line._replace(ink=self._get_highlight_ink(link, activations))
            for link, line in self._selected_lines.items()
        ]
        highlights = np.asarray(rasterize_shapes(lines, self._layout.camera))
        cells.draw_dots(1, 1, np.maximum(self._static_image, highlights))
        for node in self._layout.positions:
            self._draw_node(cells, activations, node)

        title = "Senses → units → controls" if graph.hidden_nodes else "Senses → controls"
        legend = [("█ +", Ink.PULL), ("  █ -", Ink.PUSH)]
        draw_border_labels(cells, 0, [(title, Ink.TITLE)], legend)
        notes = []
        if graph.delayed.any():
            notes.append((" ┄ delayed", Ink.OBSTACLE))
        if graph.innovations.nodes or graph.innovations.links:
            notes.append((" ★ new", Ink.STAR))
        if offscreen_count := len(graph.names) - len(self._layout.positions):
            notes.append((f" {offscreen_count} more", Ink.MUTED))
        status = (
            self._format_selected_node(activations) if self._has_cursor else graph.describe_size()
        )
        draw_border_labels(cells, cells.height - 1, [(status, Ink.TEXT)], notes)

    def _update_links(self, ablated_nodes: Set[int]) -> None:
        """Rasterize the links whose ink is constant, and route those of the selected node."""
        graph, layout, links = self.graph, self._layout, self._links_by_strength
        active_nodes = list(layout.positions.keys() - ablated_nodes)
        links = links[
            np.isin(graph.sources[links], active_nodes)
            & np.isin(graph.targets[links], active_nodes)
        ]
        sources, targets, delayed = graph.sources[links], graph.targets[links], graph.delayed[links]

        def create_line(link: int, ink: Ink) -> Line:
            path = layout.route_link(int(graph.sources[link]), int(graph.targets[link]))
            return Line(ink, path, bool(graph.delayed[link]))

        static_links = links.tolist()
        if len(links) > _MAX_UNFILTERED_LINKS:
            static_links = []
            links_per_node = 1 if len(active_nodes) > _CROWDED_NODE_COUNT else 2
            for node in active_nodes:
                static_links += links[(targets == node) & ~delayed][:links_per_node].tolist()
                static_links += links[(targets == node) & delayed][: links_per_node - 1].tolist()
                if not (layout.is_scattered and node in graph.input_nodes):
                    static_links += links[(sources == node) & ~delayed][
                        : links_per_node - 1
                    ].tolist()
        lines = [create_line(link, self._get_static_ink(link)) for link in static_links]
        for source, target in graph.innovations.links:
            lines += [
                create_line(link, Ink.STAR)
                for link in links[(sources == source) & (targets == target)]
            ]
        self._static_image = np.asarray(rasterize_shapes(lines, layout.camera))
        self._selected_lines = {
            link: create_line(link, Ink.SLACK)
            for endpoints in ((sources, targets) if self._has_cursor else ())
            for mask, max_count in (
                (~delayed, _MAX_SELECTED_LINKS),
                (delayed, _MAX_SELECTED_DELAYED_LINKS),
            )
            for link in links[(endpoints == self.selected_node) & mask][:max_count].tolist()
        }

    def _get_static_ink(self, link: int) -> Ink:
        if self.graph.delayed[link]:
            return Ink.OBSTACLE
        return Ink.FAINT if self._has_cursor else get_sign_ink(self.graph.weights[link])

    def _get_highlight_ink(self, link: int, activations: Activations) -> Ink:
        if self.graph.delayed[link]:
            return Ink.CONTACT
        source, weight = self.graph.sources[link], self.graph.weights[link]
        level = 1.0 if activations.levels is None else float(activations.levels[source])
        return get_sign_ink(level * weight) if abs(level) > _MIN_HIGHLIGHT_LEVEL else Ink.SLACK

    def _draw_node(self, cells: CellGrid, activations: Activations, node: int) -> None:
        graph, layout = self.graph, self._layout
        column, row = layout.positions[node]
        glyph, ink = get_activation_glyph(graph, activations, node)
        is_selected = self._has_cursor and node == self.selected_node
        label_ink = get_label_ink(graph, activations, node, is_selected)
        marker = "▸" if is_selected else "★" if node in graph.innovations.nodes else " "
        name, value_text = truncate_text(graph.names[node], layout.name_width), ""
        sign = "-" if ink is Ink.PUSH else " "
        if node in graph.masked_inputs:
            value_text = " none"
        elif activations.values is not None:
            value_text = f"{activations.values[node]:+z.2f}"[:5].rstrip(".")
        if node in graph.hidden_nodes:
            label = marker + graph.get_short_name(node)[-_SHORT_NAME_WIDTH:]
            if layout.is_scattered:  # links end directly at the node
                label, sign = label.strip(), sign.strip()
            cells.write(column - len(label), row, label, label_ink)
            cells.write(column, row, glyph + sign, ink)
        elif node in graph.input_nodes:
            cells.write(1, row, marker + name, label_ink)
            text = f"{value_text:5} {glyph}" if layout.value_width else sign + glyph
            cells.write(column + 1 - len(text), row, text, ink)
        else:
            cells.write(
                column, row, f"{glyph} {value_text}" if layout.value_width else glyph + sign, ink
            )
            if node == self._get_chosen_action_node(activations):
                cells.write(column - 1, row, "◆", Ink.STAR)
            start = column + 1 + max(layout.value_width, len(sign))
            cells.write(start, row, marker + name, label_ink)

    def _get_chosen_action_node(self, activations: Activations) -> int | None:
        """Return the output node of the discrete action taken; None if there is none, or a tie."""
        if activations.values is None or not self.graph.network.spaces.is_discrete_action:
            return None
        values = activations.values[self.graph.output_nodes]
        best, *tied = np.flatnonzero(values == values.max()).tolist()
        return None if tied else self.graph.output_nodes[int(best)]

    def _format_selected_node(self, activations: Activations) -> str:
        node, name = self.selected_node, self.graph.names[self.selected_node]
        if node in self.graph.masked_inputs:
            return f"{name}: taken away"
        return name if activations.values is None else f"{name} = {activations.values[node]:+z.2f}"
