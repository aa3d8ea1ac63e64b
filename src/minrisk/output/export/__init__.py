"""Write a model's decision as SQL, ONNX or a workbook, and write tables of results to files.

`exporting` is the entry point for a model. `translation` writes its terms and its rule in the
operations of a `program`, which `sql_program`, `onnx_graph` and `card_workbook` each implement.
`table_file` is the entry point for a table.
"""
