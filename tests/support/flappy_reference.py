"""A float64 reference implementation of Flappy Bird, which imports nothing from the product."""

import math

LEVELS = {
    "arcade": ((500, 512), (100, 20, 15), (15, 497), (50, 120, 270)),
    "classic": ((800, 600), (64, 0, 0), (10, 580), (30, 200, 300)),
}


def should_flap(genome, inputs):
    """Return whether the 4-8-2 sigmoid network `genome` flaps for `inputs`."""

    def apply_layer(weights, values, count):
        rows = (weights[index * (len(values) + 1) :] for index in range(count))
        return [sum(w * v for w, v in zip(row, [*values, 1], strict=False)) for row in rows]

    hidden = [1 / (1 + math.exp(-total)) for total in apply_layer(genome, inputs, 8)]
    flap, glide = apply_layer(genome[40:], hidden, 2)
    return flap > glide


def count_frames_survived(genome, gap_tops, level, max_frames):
    """Return the frames that `genome` survives on the course `gap_tops`, up to `max_frames`."""
    (width, height), (x, half_w, half_h), (ceiling, floor), (pipe_w, gap, spacing) = LEVELS[level]
    pipes = [[width + index * spacing, top] for index, top in enumerate(gap_tops)]
    y, v = height / 2, 0.0
    for frame in range(max_frames):
        left, top = next(pipe for pipe in pipes if pipe[0] + pipe_w > x - half_w)
        inputs = [
            8 * (y / height - 0.5),
            8 * ((top + gap / 2) / height - 0.5),
            (left + pipe_w / 2) / width - 0.5,
            v / 10,
        ]
        if should_flap(genome, inputs):
            v = -6 if level == "arcade" else v - 12
        v = v + 0.3 if level == "arcade" else (v + 0.8) * 0.9
        y += v
        for pipe in pipes:
            pipe[0] -= 3
        if not ceiling <= y <= floor or any(
            left < x + half_w
            and left + pipe_w > x - half_w
            and (y - half_h < top or y + half_h > top + gap)
            for left, top in pipes
        ):
            return frame
    return max_frames
