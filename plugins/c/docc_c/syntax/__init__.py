"""Preprocessed C as a small tree, and what its statements read and write."""
