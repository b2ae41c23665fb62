"""`spino label`: labelling by clicks, in a browser."""
