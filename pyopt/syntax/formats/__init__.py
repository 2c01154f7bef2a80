"""One line of text for a regular op, from which its builder and its printer follow."""
