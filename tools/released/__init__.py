"""Makes the fixtures of a checkpoint format, once: see tests/released/README.md."""
