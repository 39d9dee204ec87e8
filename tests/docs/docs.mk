# The docs' examples.
