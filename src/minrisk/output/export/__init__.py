"""Write a model's decision as SQL, ONNX or a workbook, and write tables of results to files."""
