"""The typed table, and how files, frames and streams are read into it."""
