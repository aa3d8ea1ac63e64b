"""What a text means: a pretrained sentence encoder under a Gaussian Bayes classifier.

`encoder_files` finds an encoder on disk or on the hub, and `embedding` runs it. `meaning_factor`
counts the vectors and scores them, and `default/learn_meaning` gives that term its weights.
The libraries of the extra `meaning` are imported only when an encoder is used.
"""
