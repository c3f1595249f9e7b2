"""One module a topic. Its docstring says what it measures, and its `measure()` yields Rows."""
