"""One file format a module: bytes in, frames of cells out."""
