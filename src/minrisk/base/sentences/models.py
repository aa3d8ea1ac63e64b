"""The sentences of the notices about training a model and using it."""

SENTENCES = {
    "too-few-rows": "Under {rows} rows, or one class, are too few to calibrate on, so this model "
    "is naive Bayes, and may be far too sure. Fit it again when there are more.",
    "leak": "Column {column} alone gives the label away: it gets {right:.1%} of rows right. If it "
    "is known only after the outcome, leave it out with {--kind ignore}. If it is known in time, "
    "say so with {--kind KIND}.",
    "trusted-leak": "Column {column} alone gets {right:.1%} of rows right. It has been given a "
    "kind, so it is taken to be known in time.",
    "repeated-entity": "Column {column} looks like an entity with several rows, so those stay "
    "together{where}. {--independent} shuffles them.",
    "near-copies": "Many rows are near copies, alike in {columns:4}, so those stay "
    "together{where}. {--group} names the column that says whose each row is, and {--independent} "
    "shuffles them.",
    "exact-copies": "Some rows are exact copies of others, so those stay together. {--independent} "
    "shuffles them.",
    "oversampled": "Only the rows of {classes} have many copies, as after oversampling, so each "
    "counts once. {--independent} counts them all.",
    "later-rows-worse": "By column {column}, later rows go otherwise than earlier ones, so the "
    "test is by time. {--independent} shuffles the rows.",
    "seen-test-rows": "{count:,} row(s) of {source} are training rows, and are left out of the "
    "test.",
    "known-test-groups": "{count:,} row(s) of {source} belong with training rows, and are left out "
    "of the test. {--independent} keeps them.",
    "training-rows": "{source} holds rows that the model was trained on, which it decides better "
    "than new ones. So no figure is stated for it.",
    "no-better-than-prior": "The model's probabilities are not {doubt}better than the prior, "
    "which is just the classes' shares: a log loss of {loss:.3f} against {prior:.3f}.",
    "idle-transform": "{--transform} has no effect, as no column is read as gaussian.",
    "text-on-card": "A scorecard has no table for free text, so {columns} is left out.",
    "test-at-priors": "The test rows are weighted to the class mix that {--prior} gives.",
    "refit-due": "A refit is due, as {reason}. Train on all rows, or a fair sample.",
    "new-classes": "New classes: {classes}.",
    "never-decided": "The cost matrix has no action {classes}, so no row is decided as that. To "
    "change it, train on all rows with new {--costs}.",
    "promise-withdrawn": "The promise of {promise} is withdrawn, as it held only for the model "
    "that was tested. The threshold stays; train again for a new promise.",
    "promise-void": "Other priors void the promise of {promise}.",
    "export-gaps": "This model sums gaps out, which an export cannot. A row with a gap or an "
    "unseen level may give {gap}.",
    "out-of-range": "Column {column} lies far outside training's range, about {low:.4g} to "
    "{high:.4g}, in {count:,} of {filled:,} values. Check its units.",
    "other-units": "Column {column} seems to be in other units: its numbers are around "
    "{after:,.10g}, and in training they were around {before:,.10g}.",
    "other-currency": "Column {column} is in another currency: it has cells like {cell!r}, and "
    "training had {usual!r}.",
    "wholly-blank": "Column {column} is blank in all {rows:,} rows, as it hardly was in training.",
    "no-baseline": "This model file does not hold {what}. Train it again with minrisk train, to "
    "compare with that too.",
    "uncalibrated": "This model's probabilities may be far too sure, so no figures are expected "
    "from them. A model from minrisk train corrects for that.",
    "no-relation": "Column {column} weighted or grouped the training rows, and is not here. Add "
    "it, or drift may be misjudged.",
    "filled-amounts": "Column {column} has no amount in {count:,} row(s). Their costs are worked "
    "out with {usual:g}.",
    "no-mail": "{source} holds no mail.",
    "not-mail": "Left out files that are not mail, or cannot be unpacked: {files:3}.",
    "deleted-mail": "Left out {count:,} mail(s) marked as deleted: {mails:1}.",
    "store-busy": "Another program is writing to the mail store, so this mail is not learnt.",
}
