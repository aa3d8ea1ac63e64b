"""Turn the bytes of each file format into frames of cells."""
