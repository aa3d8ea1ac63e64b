"""The sentences of the notices about judging a classifier's results."""

SENTENCES = {
    "no-votes": "{count:,} row(s) have no vote. They are left out, and not numbered.",
    "against-the-rest": "{name} tells {positive!r} from the rest: {rest} count as one.",
    "promise-refused": "No threshold on {name} keeps the promise, so its figures are those at 0.5.",
    "other-class-score": "Column {column} is taken as the score for {positive!r}. If it is the "
    "probability of {other!r}, name that class with {--positive}.",
    "no-probabilities": "The scores in {column} go up to {highest:g}, and are cut at 0.5. If they "
    "are percents, give {--threshold 50}.",
    "not-compared": "The classifiers are not tested against each other: that needs one label a "
    "row.",
}
