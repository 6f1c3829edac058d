"""The YAML matrix format."""
