"""The `cardiac4d` command."""
