"""The walker world: a mass-spring body that learns to move."""
