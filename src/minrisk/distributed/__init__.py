"""Dask: the parts of a stream, worked on where they are. Only this layer imports it."""
