"""YAML experiments: parsing, planning, running and resuming."""
