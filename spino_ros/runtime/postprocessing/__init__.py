"""From a network's maps to the final classes and instances, in NumPy."""
