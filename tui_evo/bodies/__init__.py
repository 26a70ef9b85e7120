"""Mass-spring bodies: their geometry, validation and editing, independent of any physics."""
