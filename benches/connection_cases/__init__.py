"""The experiments of `real_connections.py`."""
