"""The operators of neural networks, written once in the array layer for all front ends of models.

Front ends import the modules of this package by name. They are not part of the public interface.
"""
