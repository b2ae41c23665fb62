"""The `spino` command: arguments, lazy imports and exit codes."""
