"""Neural networks that map observations to actions, independent of any world."""
