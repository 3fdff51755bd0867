"""Gates decide which task an image belongs to."""
