"""`GeSession`: graphs by id, their three run modes, and parts of them as callables."""
