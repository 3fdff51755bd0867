"""Images on their way through a backbone, and the cache of their features."""
