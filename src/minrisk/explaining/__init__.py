"""What a fitted model makes of its columns: Shapley values, reasons and effects."""
