"""The page of `spino label`, and its server."""
