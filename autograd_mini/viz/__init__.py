"""Pictures of graphs: `reading` reads one, `fold` shortens it, `dot` and `page` show it."""
