"""The Flappy Bird world: a bird that learns to fly through pipes."""
