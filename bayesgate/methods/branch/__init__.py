"""The slides' method: clone the base network after a cut."""
