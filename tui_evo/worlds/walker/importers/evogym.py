"""Imports an EvoGym voxel robot, from a world file, a JSON grid or an `.npz`.

Each voxel becomes a mass at each corner, and a link along each side and diagonal. The public
functions raise `UserError` if the input is malformed or the robot cannot be simulated.
"""

import io
import math
import zipfile
from typing import Annotated, Any

import msgspec
from numpy.lib import format as npy
from numpy.typing import NDArray

from tui_evo.bodies.body import MAX_MASSES, Body, Link, label_components
from tui_evo.errors import UserError, quote_value
from tui_evo.files.reading import convert_document, normalize_json
from tui_evo.worlds.walker.importers.fitting import fit_stiffness

_MAX_ELEMENTS, _MAX_BYTES = 100_000, 1_000_000  # per array
_EMPTY, _RIGID, _SOFT, _HORIZONTAL, _VERTICAL, _FIXED = range(6)
_CORNERS = (0, 0), (1, 0), (0, 1), (1, 1)
_VOXEL_LINKS = {  # corner pair -> the voxel type that actuates it
    (0, 1): _HORIZONTAL,
    (2, 3): _HORIZONTAL,
    (0, 2): _VERTICAL,
    (1, 3): _VERTICAL,
    (0, 3): None,
    (1, 2): None,
}


class _Object(msgspec.Struct):
    indices: list[Annotated[int, msgspec.Meta(ge=0, le=10**12)]]
    types: list[Annotated[int, msgspec.Meta(ge=_RIGID, le=_FIXED)]]
    neighbors: dict[str, list[int]] | None = None


class _World(msgspec.Struct):
    grid_width: Annotated[int, msgspec.Meta(ge=1, le=10**6)]
    objects: dict[str, _Object]


def read_world(document: object) -> Body:
    """Return the robot in a `document` from EvoGym's design tool (row 0 is the bottom)."""
    world = convert_document(document, _World)
    robot = _select_robot(world.objects)
    positions = [divmod(index, world.grid_width)[::-1] for index in robot.indices]
    other_count = len(world.objects) - 1
    notes = [f"Left out: objects without actuators ({other_count})."] if other_count else []
    return _build_body(robot, positions, notes)


def read_grid(rows: list[Any], connections: list[Link] | None = None) -> Body:
    """Return the robot with the voxel types in `rows`, top row first.

    `connections` lists pairs of flat voxel indices. If it is None, all adjacent voxels are joined.
    """
    width, voxels = len(rows[0]), {}
    for row, voxel_types in enumerate(rows):
        if not isinstance(voxel_types, list) or len(voxel_types) != width:
            raise UserError(f"row {row} of the voxel grid needs {width} numbers, as row 0 has")
        for column, voxel_type in enumerate(voxel_types):
            if voxel_type not in range(_FIXED + 1):
                raise UserError(
                    f"row {row} of the voxel grid holds {quote_value(voxel_type)}, "
                    f"but EvoGym's types are the whole numbers from {_EMPTY} to {_FIXED}"
                )
            if voxel_type != _EMPTY:
                voxels[row * width + column] = int(voxel_type)
    neighbors: dict[str, list[int]] = {}
    for a, b in connections or ():
        if a not in voxels or b not in voxels:
            raise UserError(f"voxels {a} and {b} are connected, but the grid lacks one of them")
        neighbors.setdefault(str(a), []).append(b)
    grid = _Object(list(voxels), list(voxels.values()), None if connections is None else neighbors)
    positions = [(index % width, -(index // width)) for index in voxels]
    return _build_body(_select_robot({"grid": grid}), positions, [])


def _build_body(robot: _Object, positions: list[tuple[int, int]], notes: list[str]) -> Body:
    left, bottom = (min(axis) for axis in zip(*positions, strict=True))
    corners = [
        (float(x - left + dx), float(y - bottom + dy)) for x, y in positions for dx, dy in _CORNERS
    ]
    representatives = label_components(
        len(corners), _find_shared_corners(robot, positions, corners)
    )
    distinct_corners = sorted(
        set(representatives), key=lambda corner: (corners[corner][::-1], corner)
    )
    mass_indices = {corner: index for index, corner in enumerate(distinct_corners)}
    is_actuated: dict[Link, bool] = {}
    for voxel, voxel_type in enumerate(robot.types):
        for ends, actuator_type in _VOXEL_LINKS.items():
            a, b = (mass_indices[representatives[4 * voxel + end]] for end in ends)
            is_actuated[a, b] = is_actuated.get((a, b), False) or voxel_type == actuator_type
    springs = tuple(sorted(link for link in is_actuated if is_actuated[link]))
    bones = tuple(sorted(link for link in is_actuated if not is_actuated[link]))
    change = (
        f"Actuators' sides became springs ({len(springs)}) and all other sides and diagonals "
        f"bones ({len(bones)}). Soft and rigid voxels are equally stiff, and a voxel is 1 wide."
    )
    masses = tuple(corners[corner] for corner in distinct_corners)
    return fit_stiffness(Body(masses, springs, bones, notes=(change, *notes), solid=True))


def _select_robot(objects: dict[str, _Object]) -> _Object:
    """Return the only object that has actuators, after validating it."""
    names = [name for name, each in objects.items() if {_HORIZONTAL, _VERTICAL} & {*each.types}]
    if not names:
        raise UserError("no voxel is an actuator (type 3 or 4) for a brain to drive")
    if len(names) > 1:
        raise UserError(f"several objects have actuators, {quote_value(names)}; keep only one")
    robot, name = objects[names[0]], quote_value(names[0])
    if not len(robot.types) == len(robot.indices) == len(set(robot.indices)):
        raise UserError(f"{name} needs one type for each index, and each index once")
    if len(robot.types) > MAX_MASSES:
        raise UserError(f"{name} has {len(robot.types):,} voxels; the limit is {MAX_MASSES} masses")
    if _FIXED in robot.types:
        index = robot.indices[robot.types.index(_FIXED)]
        raise UserError(
            f"voxel {index} of {name} is fixed in place, which cannot be simulated here"
        )
    return robot


def _find_shared_corners(
    robot: _Object, positions: list[tuple[int, int]], corners: list[tuple[float, float]]
) -> list[Link]:
    """Return the index pairs of `corners` that coincide and belong to connected voxels."""
    voxel_at, shared_corners = {position: voxel for voxel, position in enumerate(positions)}, []
    for voxel, (x, y) in enumerate(positions):
        for other in (
            voxel_at[position] for position in ((x + 1, y), (x, y + 1)) if position in voxel_at
        ):
            a, b, connections = robot.indices[voxel], robot.indices[other], robot.neighbors
            if (
                connections is None
                or b in connections.get(str(a), ())
                or a in connections.get(str(b), ())
            ):
                pairs = ((4 * voxel + i, 4 * other + j) for i in range(4) for j in range(4))
                shared_corners += [(i, j) for i, j in pairs if corners[i] == corners[j]]
    return shared_corners


def read_npz(content: bytes) -> Body | None:
    """Return the robot in an `.npz` of a grid and optional connections; None without arrays."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
            if len(members) > 2:
                raise UserError(f"it holds {len(members)} arrays, but an EvoGym robot has two")
            arrays = [_read_array(archive, member) for member in members]
    except UserError:
        raise
    except Exception:  # zipfile, zlib and numpy's header parser have no common exception class
        raise UserError("the .npz is damaged or cut off") from None
    if not arrays:
        return None
    grid, *connections = arrays
    if not grid.size:
        raise UserError("the voxel grid is empty")
    return read_grid(grid.tolist(), _parse_connections(connections[0]) if connections else None)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    """Read `member`, checking its header first: numpy allocates whatever that declares."""
    name = quote_value(member.filename.removesuffix(".npy"))
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{name} is compressed in a way that numpy never uses")
    with archive.open(member) as file:
        data = io.BytesIO(file.read(_MAX_BYTES))
    is_version_1 = npy.read_magic(data) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(data)
    if dtype.kind not in "iuf":
        raise UserError(f"{name} must hold plain numbers; Python objects are never unpickled")
    count = math.prod(shape)
    if member.file_size > _MAX_BYTES or max([count, *shape]) > _MAX_ELEMENTS:
        raise UserError(f"{name} is larger than the limit of {_MAX_ELEMENTS:,} numbers")
    if len(shape) != 2 and count:
        raise UserError(f"{name} must have rows and columns, not the shape {quote_value(shape)}")
    data.seek(0)
    return npy.read_array(data, allow_pickle=False)


def _parse_connections(connections: NDArray[Any]) -> list[Link]:
    if connections.size and len(connections) != 2:
        raise UserError(f"the connections need 2 rows, not {len(connections):,}")
    return convert_document(normalize_json(connections.T), list[Link])
