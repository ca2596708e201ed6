"""Tooling that puts Weir on a cluster."""
