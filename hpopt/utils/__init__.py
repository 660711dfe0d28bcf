"""Text formatting, validation and file output that every layer shares."""
