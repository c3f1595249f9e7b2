"""A file for each command: it makes the call, and defines the result."""
