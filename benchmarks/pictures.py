"""Retakes the README's pictures from the real app in a pseudo-terminal: `make pictures`.

It needs the DejaVu fonts.
"""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageFont

from tests.support.terminal import Terminal
from tui_evo.render.cells import BRAILLE_BASE, DOT_BITS

ROOT = Path(__file__).parent.parent
IMAGES = ROOT / "docs" / "images"
SIZE = 120, 36
WIDTH, HEIGHT = 8, 16  # pixels a cell
FRAME_SECONDS = 0.1
# The ends that each line of a border reaches from the cell's middle: left, right, up, down.
BORDERS = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu"}


@cache
def render_cell(char, foreground, background, bold):
    image = Image.new("RGB", (WIDTH, HEIGHT), background)
    draw = ImageDraw.Draw(image)
    if char and BRAILLE_BASE <= ord(char[0]) <= BRAILLE_BASE + 255:
        for row, column in zip(*(DOT_BITS & (ord(char[0]) - BRAILLE_BASE)).nonzero(), strict=True):
            draw.rectangle((4 * column, 4 * row, 4 * column + 2, 4 * row + 2), foreground)
    elif char in BORDERS:
        x, y = WIDTH // 2, HEIGHT // 2
        ends = {"l": (0, y), "r": (WIDTH, y), "u": (x, 0), "d": (x, HEIGHT)}
        for end in BORDERS[char]:
            draw.line([(x, y), ends[end]], foreground)
    else:
        font = ImageFont.truetype(f"DejaVuSansMono{'-Bold' if bold else ''}.ttf", 13)
        draw.text((0, 0), char, foreground, font)
    return image


def render_screen(screen):
    image = Image.new("RGB", (WIDTH * screen.columns, HEIGHT * screen.lines))
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            foreground = "#d0d0d0" if cell.fg == "default" else f"#{cell.fg}"
            background = "#121212" if cell.bg == "default" else f"#{cell.bg}"
            colors = (background, foreground) if cell.reverse else (foreground, background)
            image.paste(render_cell(cell.data, *colors, cell.bold), (column * WIDTH, row * HEIGHT))
    return image


def record(terminal, keys, seconds):
    """Return the app's output for each frame. Rendering it now would slow the app down."""
    terminal.send_keys(keys)
    start, frames = time.monotonic(), []
    for frame in range(1, round(seconds / FRAME_SECONDS) + 1):
        data = b""
        while time.monotonic() < start + frame * FRAME_SECONDS:
            data += terminal.read_and_reply(0.005)
        frames.append(data)
    return frames


def record_scenes(flags, *scenes):
    """Return the frames of each scene, given as the keys to press and a duration in seconds."""
    with TemporaryDirectory() as home:
        env = {"XDG_STATE_HOME": home, "XDG_CONFIG_HOME": home, "LC_ALL": "C.UTF-8"}
        with Terminal([sys.executable, "-m", "tui_evo", *flags], SIZE, env) as terminal:
            terminal.wait_for("Press space")
            terminal.send_keys("n")
            terminal.wait_for("Generation 1 ")
            terminal.process_output_for(1)
            recorded = [record(terminal, keys, seconds) for keys, seconds in scenes]
            terminal.screen.write_process_input = lambda reply: None  # `skim` has answered
            terminal.pending_replies.clear()

            def render_frame(data):
                terminal.feed_emulator(data)
                return render_screen(terminal.screen)

            return [[render_frame(data) for data in scene] for scene in recorded]


def save_gif(path, frames):
    """Save `frames` with one palette, so that a frame stores only what changed."""
    samples = frames[:: len(frames) // 8]
    sheet = Image.new("RGB", (frames[0].width, frames[0].height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, index * sample.height))
    palette = sheet.quantize(127)
    first, *others = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    first.save(path, save_all=True, append_images=others, duration=FRAME_SECONDS * 1000, loop=0)


def render_animals():
    """Return the champion's panel from the middle frame of each animal's GIF, side by side."""
    halves = []
    with TemporaryDirectory() as directory:
        for name in ("runner", "jumper", "climber"):
            champion, gif = ROOT / f"snapshots/animal-{name}.json", f"{directory}/{name}.gif"
            subprocess.run([sys.executable, "-m", "tui_evo", "export", champion, gif], check=True)
            with Image.open(gif) as image:
                image.seek(image.n_frames // 2)
                width, height = image.size
                box = width // 4, height // 2 + 24, 3 * width // 4, height
                halves.append(image.convert("RGB").crop(box))
    sheet = Image.new("RGB", (3 * halves[0].width, halves[0].height))
    for index, half in enumerate(halves):
        sheet.paste(half, (index * half.width, 0))
    return sheet


def main():
    early, later, _, mosaic = record_scenes([], (" ", 6), ("c", 4), ("g", 1), ("", 4))
    save_gif(IMAGES / "tour.gif", early + later + mosaic)
    later[-5].save(IMAGES / "walker.png", optimize=True)
    _, flight = record_scenes(["--world", "flappy"], ("n" * 14, 1.5), ("c", 2))
    flight[-1].save(IMAGES / "flappy.png", optimize=True)
    render_animals().save(IMAGES / "animals.png", optimize=True)


if __name__ == "__main__":
    main()
