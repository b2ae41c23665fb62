"""Labels whose classes are numbers or colours, which a table may name: masks and YOLO."""
