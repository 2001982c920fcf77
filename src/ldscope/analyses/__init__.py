"""The analyses that the engine runs, each a design and its tables, and their pooling."""
