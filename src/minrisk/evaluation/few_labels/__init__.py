"""Which rows to label, what such a sample says of its table, and which labels are wrong."""
