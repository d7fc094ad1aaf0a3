"""Statements of C as an SDFG, with what must hold for it to mean the same."""
