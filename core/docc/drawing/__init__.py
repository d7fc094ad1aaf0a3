"""SDFGs as pictures: SVG, which needs no other program, and DOT for Graphviz."""

from docc.drawing.dot import to_dot
from docc.drawing.svg import to_svg

__all__ = ["to_dot", "to_svg"]
