"""The kinds of configuration, each validated by a Pydantic model."""
