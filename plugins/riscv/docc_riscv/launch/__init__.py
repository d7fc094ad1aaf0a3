"""Calls of kernels in another process. A warm start imports this, so it stays light."""
