"""Structured operations: a body of scalars, and maps from its loops to its operands."""
