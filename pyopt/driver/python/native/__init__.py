"""The native side of a call from Python: what it takes, how it unpacks that, and how it fails."""
