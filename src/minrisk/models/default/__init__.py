"""The default model: a weighted sum of Bayes evidence, and boosted trees that correct it.

The `*_terms` modules and `tabular_factor` hold a fitted model and score rows with it. The field
names of their structs are the keys of the model file. The `learn_*` modules choose the terms and
their weights, starting from `learn_plan.plan_weighted`. All settings are in `hyperparameters`.

These words have one meaning throughout:

- *Evidence* is a log likelihood ratio, log(p(class | cells) / p(class)), in nats.
- A *term* is one source of evidence, such as one column at one resolution. It gets one weight.
- A *code* is the number of a cell's fine bin or level. Code 0 is a missing value.
- A *column group* is a few columns that are counted jointly. A plain *group* is rows of one entity.
- A *block* is a mixture of normal or Student-t components over many columns.
- A *bag* is a bag of words, of other tokens, or of sparse counts.
- The *unit* is the row weight that smoothing counts as one independent row.
"""
