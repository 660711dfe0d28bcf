"""Test data generators and test doubles."""
