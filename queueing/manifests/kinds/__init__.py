"""The kinds of configuration. Their Pydantic models declare every field, its default and its validation."""
