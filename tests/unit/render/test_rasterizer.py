"""Rasterization of meshes."""

import numpy as np
from PIL import Image, ImageFilter

from tests.support.bodies import create_truss_walker
from tests.support.runs import create_genomes
from tui_evo.render.rasterizer import Camera, rasterize_mesh, rasterize_shapes
from tui_evo.shapes import Ink, Mesh


def test_rasterize_mesh_matches_shapes_within_one_pixel():
    world = create_truss_walker(40, 4, 1)
    replay = world.replay(create_genomes(world, 1))
    camera = Camera.fit(replay.get_framing(1), 1200, 300)
    shape_scene, mesh_scene = (
        draw(1, camera.left, camera.right) for draw in (replay.draw_scene, replay.draw_mesh_scene)
    )
    images = (
        np.asarray(rasterize_shapes(shape_scene.shapes, camera, 4)),
        np.asarray(
            rasterize_mesh(
                rasterize_shapes(mesh_scene.shapes, camera, 4), mesh_scene.mesh, camera, 4
            )
        ),
    )
    for ink in (Ink.SLACK, Ink.MASS, Ink.CONTACT):
        for first, second in (images, images[::-1]):
            dilated = Image.fromarray((second == ink).view(np.uint8)).filter(
                ImageFilter.MaxFilter(3)
            )
            assert np.asarray(dilated)[first == ink].mean() > 0.98


def test_rasterize_mesh_clips_to_image():
    points = np.array([[-1e6, 2], [1e6, 2], [0, 1e6]], np.float32)
    inks = np.full(3, Ink.BONE, np.uint8)
    mesh = Mesh(points, inks, 1, np.array([[0, 1], [1, 2], [2, 0]]), inks)
    image = np.asarray(rasterize_mesh(Image.new("L", (8, 6)), mesh, Camera(0, 0, 1, 8, 6), 1))
    assert (image[3] == Ink.BONE).all()
    assert np.count_nonzero(image) == 8
