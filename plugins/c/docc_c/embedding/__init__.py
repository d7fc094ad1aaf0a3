"""Optimized kernels inside a C program, each beside the loops that it stands for."""
