"""Speed targets, each a ratio to a peer in one run on the same cores."""
