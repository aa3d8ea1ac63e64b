"""The template of each notice's message, by its code. `messages.Sentence` has the syntax."""

# Notices about files and their layout.
_ABOUT_FILES = {
    "encoding": "{source} is not UTF-8, so it is read as {encoding}. {--encoding} sets another.",
    "sheet": "{source}: sheet {sheet!r} is read. For {others}, give {--sheet}.",
    "title-rows": "{source}: the table is taken to start at line {line}. {--skip} sets another.",
    "numeric-header": "{source}: the numbers in line {line} are taken as names. If not: "
    "{--no-header}",
    "no-header": "{source} seems to have no header, so its columns are called column_1 to {last}. "
    "If line {line} is one, give {--header}.",
    "two-row-header": "{source}: lines {line} to {next} are taken as one header. If only the "
    "first is: {--header}",
    "pattern-names": "{source}: an underscore is added to the name {columns}.",
    "repeated-names": "{source} repeats some names, so the later columns are called {columns}.",
    "joined-lines": "In {source}, lines that each look like a whole row are read as one, since "
    "quotes enclose the break. If those quotes are stray, give {--quote none}.",
    "ragged-rows": "Ragged rows of {source} are {done}: line {lines}.",
    "repeated-header": "{count:,} row(s) repeat the header and are left out.",
    "total-row": "A closing row with {word!r} is left out as a total. {--keep-totals} keeps it.",
    "total-decided": "A closing row with {word!r} looks like a total, but is decided like any "
    "other.",
    "total-class": "Column {column} has the class {word!r}. If those rows are sums, delete them.",
    "further-headers": "{source}: {count} row(s) under the header are taken as more of it, and "
    "left out. {--keep-totals} keeps them.",
    "notes-below": "{source}: the lines from {text!r} on are taken as notes, and left out. "
    "{--keep-totals} keeps them.",
    "nul-bytes": "{source} has stray NUL bytes, which are dropped.",
    "merged-cells": "{source} has merged cells, which hold only for their first row. Save it as "
    "xlsx, where they hold for all.",
    "streamed": "The data is read part by part. The columns' ranges and missing values are "
    "those of a sample.",
    "partly-described": "The file has about {rows:,} rows. This describes its start, middle and "
    "end.",
    "cost-matrix": "{about} For a cost matrix only {--decimal} holds, so change the file instead.",
}

# Notices about the values in a table's cells.
_ABOUT_VALUES = {
    "thousands-point": "The point in {cell!r} is taken to mark thousands, as other numbers have a "
    "decimal comma. If not: {--decimal .}",
    "thousands-as-trained": "The point in {cell!r} marks thousands, as in training. If not: "
    "{--decimal .}",
    "decimal-point": "The point in {cell!r} is taken to mark decimals. If not: {--decimal ,}",
    "mixed-marks": "Column {column} has numbers like {cell!r}, whose sign is read as a decimal "
    "mark, though elsewhere that is {usual!r}.",
    "mostly-numbers": "Column {column} is mostly numbers, but is not read as such because of "
    "cells such as {cells:3}. If the column holds codes, nothing needs doing. If it holds "
    "quantities, list such cells in {--missing}, or train with {--kind gaussian}.",
    "stray-cells": "Column {column} is read as numbers, so {count:,} of its cells count as "
    "missing: {cells:3}.",
    "mixed-units": "Column {column} mixes units, as in {cells:3}. The signs are dropped, and "
    "nothing is converted.",
    "several-units": "Column {column} mixes the units {units}. Nothing is converted, so they are "
    "not read as one measure. Write all in one unit.",
    "new-percents": "Column {column} has percent signs, and in training it had none. 12% is read "
    "as 12. If training had 0.12 for that, as a workbook has, write it so here too.",
    "lost-percents": "Column {column} had percent signs in training, and 12% was read as 12. Here "
    "it has none. If it holds 0.12 for that, as a workbook does, multiply it by 100.",
    "scaled-amounts": "Column {column} is standardised, so costs that name it are not in money. "
    "Wrap the whole pipeline in MinRiskClassifier, not its last step.",
    "percent-amounts": "Column {column} has percent signs, and in the costs 12% counts as 12. For "
    "0.12, divide it by 100 there.",
    "century": "Column {column} has years of two digits, and {digits} is read as {year}. If that "
    "is the wrong century, write four digits.",
    "year-first": "Column {column} has dates like {cell!r}, which are read with the year first. "
    "{--date-order} sets another order.",
    "maybe-year-first": "Column {column} has dates like {cell!r}, which are read with the year "
    "last, but may have it first. If so: {--date-order ymd}",
    "unit": "Column {column} has cells like {cell!r}, which are read as numbers. If they are "
    "names: {--kind categorical}",
    "times": "Column {column} holds times or durations, which are read as hours: 07:45 is 7.75. "
    "If they are neither: {--kind categorical}",
    "look-alikes": "Column {column} looks like {what}, such as {cells:3}, but is not modelled as "
    "such. If they are codes, say so with {--kind categorical}. Else write them plainly, in one "
    "unit and type.",
    "zone-names": "Column {column} names time zones, as in {cell!r}, so it is not read as times: "
    "such a name can mean several zones. Write offsets, as in 2024-06-13T08:00-05:00, or no zone.",
    "other-type": "Column {column} holds {found}, and in training it held {usual}. Convert it.",
    "empty-column": "Column {column} is empty, and is left out.",
    "date-order": "Dates like {cell!r} are read as in training: {order}.",
    "spellings": "Column {column} has other spellings of the same values, and reads {pairs}. "
    "{--exact-text} keeps them apart.",
    "identifier": "Column {column} is left out as {reason}. To use it, name it in {--kind}.",
    "unseen-levels": "{count:,} of {filled:,} values of {column} did not occur in training, and "
    "are skipped: {levels:3}.{hint}",
    "unlabelled": "{count:,} row(s) have no {column} and are left out.",
    "alike-labels": "Column {column} holds both {first!r} and {second!r}, which count as "
    "different. If they mean the same, spell them alike.",
    "unnamed-columns": "X does not have valid feature names, so its columns are taken as "
    "{columns}.",
    "column-of-labels": "A column-vector y was passed when a 1d array was expected. Its column is "
    "used.",
}

# Notices about training a model and using it.
_ABOUT_MODELS = {
    "too-few-rows": "Under {rows} rows, or one class, are too few to calibrate on, so this model "
    "is naive Bayes, and may be far too sure. Fit it again when there are more.",
    "leak": "Column {column} alone gives the label away: it gets {right:percent} of rows right. "
    "If it is known only after the outcome, leave it out with {--kind ignore}. If it is known in "
    "time, say so with {--kind KIND}.",
    "leak-hides-doubts": "Column {column} alone gets {right:percent} of the labels right. If it "
    "was made from them, it hides the wrong ones: leave it out with {--kind ignore}.",
    "classes-overlap": "The classes overlap so much that a wrong label looks like a hard row. So "
    "the number of wrong labels cannot be told, and the probabilities may be far too low.",
    "trusted-leak": "Column {column} alone gets {right:percent} of rows right. It has been given a "
    "kind, so it is taken to be known in time.",
    "repeated-entity": "Column {column} looks like an entity with several rows, so those stay "
    "together. {--independent} shuffles them.",
    "near-copies": "Many rows are near copies, alike in {columns:4}, so those stay "
    "together. {--group} names a column of IDs to group by, and {--independent} shuffles "
    "them.",
    "exact-copies": "Some rows are exact copies of others, so those stay together. {--independent} "
    "shuffles them.",
    "oversampled": "Only the rows of {classes} have many copies, as after oversampling, so each "
    "counts once. {--independent} counts them all.",
    "later-rows-worse": "By column {column}, later rows behave differently from earlier ones, so "
    "the test is by time. {--independent} shuffles the rows.",
    "seen-test-rows": "{count:,} row(s) of {source} are training rows, and are left out of the "
    "test.",
    "known-test-groups": "{count:,} row(s) of {source} belong with training rows, and are left out "
    "of the test. {--independent} keeps them.",
    "training-rows": "{source} holds rows that the model was trained on, which it decides better "
    "than new ones. So no figure is stated for it.",
    "no-better-than-prior": "The model's probabilities are not better than the prior, "
    "which is just the classes' shares: a log loss of {loss:figure} against {prior:figure}.",
    "calibrated": "The probabilities of your {name} are calibrated, as that lowers its log loss on "
    "out-of-fold rows from {before:figure} to {after:figure}.",
    "idle-transform": "{--transform} has no effect, as no column is read as gaussian.",
    "text-on-card": "A scorecard has no table for free text, so {columns} is left out.",
    "meaning-would-help": "With so few labels for each class, {--meaning} would probably help. It "
    "adds what the text in {columns} means, from a pretrained encoder that is downloaded once.",
    "idle-meaning": "The rows do not show that the text's meaning helps, so the model leaves it "
    "out, and needs no encoder.",
    "text-needs-pipeline": "A bare classifier reads no free text, so {columns} is left out. To use "
    "it, give a pipeline that encodes it.",
    "test-at-priors": "The test rows are weighted to the class mix that {--prior} gives.",
    "refit-due": "A refit is due, as {reason}. Train on all rows, or a fair sample.",
    "groups-unknown": "The rows lack {column}, which identifies their groups. So no new category "
    "or word is stored by name, as it may be one person's. Add the column to have them learnt.",
    "new-classes": "New classes: {classes}.",
    "never-decided": "The cost matrix has no action {classes}, so no row is decided as that. To "
    "change it, train on all rows with new {--costs}.",
    "promise-withdrawn": "The promise of {promise} is withdrawn, as it held only for the model "
    "that was tested. The threshold stays; train again for a new promise.",
    "promise-void": "Other priors void the promise of {promise}.",
    "export-gaps": "This model sums over missing values, which an export cannot do. A row with a "
    "missing value or an unseen category may give {gap}.",
    "export-types": "In the database, give {columns:20} a type of numbers or dates. Training had "
    "text there, such as $1,200, 12% or 13/05/2024, and a row that is written so gets NULL.",
    "out-of-range": "Column {column} lies far outside training's range, about {low:rough} to "
    "{high:rough}, in {count:,} of {filled:,} values. Check its units.",
    "other-units": "Column {column} seems to be in other units: its numbers are around "
    "{after:number}, and in training they were around {before:number}.",
    "other-currency": "Column {column} is in another currency: it has cells like {cell!r}, and "
    "training had {usual!r}.",
    "wholly-blank": "Column {column} is blank in all {rows:,} rows, but seldom was in training.",
    "no-baseline": "This model file does not hold {what}. Train it again with minrisk train, to "
    "compare the new rows with that too.",
    "uncalibrated": "This model's probabilities may be far too sure, so no figures are expected "
    "from them. A model from minrisk train corrects for that.",
    "no-relation": "Column {column} weighted or grouped the training rows, and is not here. Add "
    "it, or drift may be misjudged.",
    "filled-amounts": "Column {column} has no amount in {count:,} row(s). Their costs are worked "
    "out with {usual:number}.",
    "no-mail": "{source} holds no mail.",
    "not-mail": "Left out files that are not mail, or cannot be unpacked: {files:3}.",
    "deleted-mail": "Left out {count:,} mail(s) marked as deleted: {mails:1}.",
    "store-busy": "Another program is writing to the mail store, so this mail is not learnt.",
    "moves-put-off": "Your moves are not learnt yet, and the next pass tries again. {cause}",
    "lesson-skipped": "This mail is not learnt. {cause}",
    "upkeep-put-off": "The change is stored, but calibrating or packing the store must wait for "
    "the next one. {cause}",
}

# Notices about event logs.
_ABOUT_LOGS = {
    "incomplete-events": "{count:,} row(s) lack {who!r} or a date in {when!r}, and are left out.",
    "stray-dates": "{count:,} event(s) are dated after {last}, from when on there are far fewer "
    "than before. The log is taken to end on that day.",
    "unused-in-log": "Column {column} holds {holds}, so no feature is made from it.",
    "too-many-values": "No feature is made from {columns:5}, as there are too many different "
    "values. When you predict, {--keep} can still copy such a column to the output.",
    "hindsight": "Column {column} of {source} holds what happened after the cut-offs, so it would "
    "be a leak, and is left out. If it was known in time, say so with {--kind gaussian}.",
    "only-survivors": "{source} lacks mostly the entities that did not come back, which would be a "
    "leak, so {columns:3} from it is left out. Give a table that has the former ones too.",
    "hole-in-log": "{source} has no event from {start} to {end}. If a part of the export is "
    "missing, add it, or entities will seem less active than they were.",
    "monthly-events": "Most events come a month apart, which {horizon} can just miss. Give "
    "{--horizon 1mo}.",
    "short-log": "The backtest learns from only {days:days} of history, so it may do far worse "
    "than the saved model. A longer log, or a shorter {--horizon}, gives a sounder test.",
    "unjoined-entities": "{source} lacks {count:,} of the {all:,} entities, so their columns from "
    "it are missing.",
    "sampled-entities": "The table would have {rows:,} rows, so a random {share:percent} of the "
    "entities are learnt from.",
    "stale-log": "{source} ends on {last}, and is taken to have had no event in the {days:days} "
    "since. If it is only old, leave {--as-of} out.",
    "learnt-outcomes": "The model has learnt the events before {until}, so no true figures are "
    "given for {day}. Give an {--as-of} from that day on.",
}

# Notices about judging a classifier's results.
_ABOUT_EVALUATIONS = {
    "no-votes": "{count:,} row(s) have no vote. They are left out, and not numbered.",
    "one-sided-sample": "At {threshold:number}, {which} row is flagged. If that is not how your "
    "classifier decides, give its {--threshold}.",
    "sample-rows-gone": "Some of the sample's rows are gone, and count as not labelled. That is "
    "right only if they were not picked by content. To judge a part, keep all and give {--by}.",
    "other-label-column": "Column {column} is taken as the truth, but seems to be the table's own. "
    "`sample` then adds {added!r} for the new labels. To use those, name that column.",
    "stray-labels": "No row is decided as these labels, so they count as errors: {labels}. If they "
    "are slips, correct them.",
    "against-the-rest": "{name} tells {positive!r} from the rest: {rest} count as one.",
    "promise-refused": "No threshold on {name} keeps the promise, so only its scores are judged.",
    "reversed-scores": "The scores{where} run the other way: their AUC is {auc:figure}, and "
    "guessing has 0.5. {remedy}",
    "trained-stretch": "{source}: rows {first:,} to {last:,} hold training rows of {name!r}, so "
    "{count:,} row(s) there do not count.",
    "compared-without": "Column {column} weighted or grouped the training rows, and is not here. "
    "Add it, or the models may be misjudged.",
    "compared-by-groups": "Rows that are alike in {columns:4} belong together, so the intervals "
    "count them as a group. {--group} names another column.",
    "compared-by-copies": "Some rows are exact copies of others, so the intervals count those as "
    "a group.",
    "not-compared": "The classifiers are not tested against each other: that needs one label a "
    "row.",
}

NOTICE_TEMPLATES = _ABOUT_FILES | _ABOUT_VALUES | _ABOUT_MODELS | _ABOUT_LOGS | _ABOUT_EVALUATIONS

# The notices that qualify a test's figures. The summary and the report show them as caveats.
CAVEAT_CODES = ("calibrated", "leak", "trusted-leak", "no-better-than-prior")

# A notice is worded by one of these instead, if it has the fact that is named and that is true.
VARIANT_TEMPLATES = {
    ("repeated-entity", "tests_known_groups"): "Column {column} looks like an entity with several "
    "rows, so those stay together in the model's folds and the intervals. {--independent} shuffles "
    "them.",
    ("near-copies", "tests_known_groups"): "Many rows are near copies, alike in {columns:4}, so "
    "those stay together in the model's folds and the intervals. {--group} names a column of IDs "
    "to group by, and {--independent} shuffles them.",
    ("no-better-than-prior", "may_be_better"): "The model's probabilities are not clearly better "
    "than the prior, which is just the classes' shares: a log loss of {loss:figure} against "
    "{prior:figure}. With few independent rows, or a few confident errors, such a gap can be "
    "chance.",
}
