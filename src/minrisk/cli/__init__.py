"""One file a command. The only place that prints."""
