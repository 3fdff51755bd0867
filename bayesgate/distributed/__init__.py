"""Devices, clusters of workers, and sums over replicas."""
