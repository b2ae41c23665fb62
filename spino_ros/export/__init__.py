"""`spino export`: ONNX graphs and TensorRT engines."""
