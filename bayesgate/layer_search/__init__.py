"""The search for how many layers a new task can share (Kim, Kim and Choe)."""
