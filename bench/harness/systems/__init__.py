"""How each system is started, loaded and asked for its runs. Nothing here measures."""
