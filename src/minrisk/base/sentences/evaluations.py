"""The sentences of the notices about judging a classifier's results."""

SENTENCES = {
    "no-votes": "{count:,} row(s) have no vote. They are left out, and not numbered.",
    "against-the-rest": "{name} tells {positive!r} from the rest: {rest} count as one.",
    "promise-refused": "No threshold on {name} keeps the promise, so only its scores are judged.",
    "reversed-scores": "The scores{where} run the other way: their AUC is {auc:.2f}, and guessing "
    "has 0.5. {remedy}",
    "not-compared": "The classifiers are not tested against each other: that needs one label a "
    "row.",
}
