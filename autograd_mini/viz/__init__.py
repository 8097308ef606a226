"""Pictures of graphs: `trace` reads one, `fold` shortens it, `dot` and `page` show it."""

from autograd_mini.viz.drawing import Drawing, draw

__all__ = ["Drawing", "draw"]
