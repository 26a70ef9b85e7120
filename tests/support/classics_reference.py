"""Reference implementations of XOR, pole balancing and the maze, written from their papers.

They import nothing from the product. A `policy` is a function from observations to actions.
"""

import math


def evaluate_xor(policy, reset_policy):
    """Return the fitness of `policy`, calling `reset_policy` before each case."""
    error = 0
    for bits in ((0, 0), (0, 1), (1, 0), (1, 1)):
        reset_policy()
        error += abs((float(policy(bits)[0]) + 1) / 2 - (bits[0] ^ bits[1]))
    return (4 - error) ** 2


def _compute_pole_derivatives(values, force):
    poles = list(zip(values[2::2], values[3::2], (0.1, 0.01), (0.5, 0.05), strict=False))
    g, mu, mass = -9.8, 2e-6, 1
    for angle, spin, m, half in poles:
        force += m * half * spin**2 * math.sin(angle)
        force += 0.75 * m * math.cos(angle) * (mu * spin / (m * half) + g * math.sin(angle))
        mass += m * (1 - 0.75 * math.cos(angle) ** 2)
    rates = [values[1], force / mass]
    for angle, spin, m, half in poles:
        pull = force / mass * math.cos(angle) + g * math.sin(angle) + mu * spin / (m * half)
        rates += [spin, -0.75 * pull / half]
    return rates


def _integrate_rk4(values, force, dt=0.01):
    slopes = [_compute_pole_derivatives(values, force)]
    for offset in (dt / 2, dt / 2, dt):
        estimate = [value + offset * slope for value, slope in zip(values, slopes[-1], strict=True)]
        slopes.append(_compute_pole_derivatives(estimate, force))
    return [
        value + dt / 6 * (a + 2 * b + 2 * c + d)
        for value, a, b, c, d in zip(values, *slopes, strict=True)
    ]


def simulate_poles(policy, poles, velocities, steps):
    """Return the steps survived, and the state after each step."""
    values, states = [0, 0, math.radians(1), 0, 0, 0][: 2 + 2 * poles], []
    for _ in range(steps):
        observations = [a / b for a, b in zip(values, (4.8, 2, 0.52, 2, 0.52, 2), strict=False)]
        force = 10 * float(policy(observations if velocities else observations[::2])[0])
        values = _integrate_rk4(_integrate_rk4(values, force), force)
        states.append(values)
        if abs(values[0]) > 2.4 or max(map(abs, values[2::2])) > math.radians(36):
            return len(states) - 1, states
    return steps, states


def compute_gruau_fitness(survived, states):
    """Return the fitness of Gruau et al. (1996) for a result of `simulate_poles`."""
    fitness = 0.1 * survived / 1000
    if survived >= 100:
        window = states[survived - 100 : survived]
        fitness += 0.9 * 0.75 / sum(abs(each) for state in window for each in state[:4])
    return fitness


def _compute_cross_product(a, b):
    return (a.conjugate() * b).imag


def _cast_ray(robot, degrees, walls):
    ray, nearest = 100 * _get_direction(degrees), 1
    for a, b in walls:
        if determinant := _compute_cross_product(ray, b - a):
            along_ray, along_wall = (
                _compute_cross_product(a - robot, each) / determinant for each in (b - a, ray)
            )
            if along_ray >= 0 and 0 <= along_wall <= 1:
                nearest = min(nearest, along_ray)
    return nearest


def _get_direction(degrees):
    return complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))


def _is_touching_wall(robot, a, b):
    fraction = min(max(((robot - a) / (b - a)).real, 0), 1)
    return abs(a + fraction * (b - a) - robot) < 8


def simulate_maze(policy, numbers):
    """Return the robot's final position, as x + yj."""
    _, steps, _, x, y, heading, *pairs = numbers
    goal, _, *ends = map(complex, pairs[::2], pairs[1::2], strict=True)
    walls = list(zip(ends[::2], ends[1::2], strict=True))
    robot, speed, turn = complex(x, y), 0, 0
    for _ in range(int(steps)):
        bearing = math.degrees(math.atan2((goal - robot).imag, (goal - robot).real)) - heading
        observations = [
            _cast_ray(robot, heading + angle, walls) for angle in (-90, -45, 0, 45, 90, 180)
        ]
        observations += [(bearing + 45) % 360 // 90 == quadrant for quadrant in range(4)]
        steer, throttle = map(float, policy(observations))
        turn, speed = min(max(turn + steer / 2, -3), 3), min(max(speed + throttle / 2, -3), 3)
        moved, heading = robot + speed * _get_direction(heading), heading + turn
        if not any(_is_touching_wall(moved, *wall) for wall in walls):
            robot = moved
        if abs(robot - goal) < 5:
            break
    return robot
