"""Train: read the labelled rows, fit and test a model, and set its decision rule.

`train.py` takes the arguments, and `workflow.py` has the steps in their order.
"""
