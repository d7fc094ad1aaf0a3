"""From loop nests to operations on tiles, and from those to TT-Lang."""
