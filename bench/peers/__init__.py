"""The peers that are Python libraries. Each module runs as a worker: see serving.py."""
