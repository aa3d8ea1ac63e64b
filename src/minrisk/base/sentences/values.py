"""The sentences of the notices about the values in a table's cells."""

SENTENCES = {
    "thousands-point": "The point in {cell!r} is taken to mark thousands, as other numbers have a "
    "decimal comma. If not: {--decimal .}",
    "thousands-as-trained": "The point in {cell!r} marks thousands, as in training. If not: "
    "{--decimal .}",
    "decimal-point": "The point in {cell!r} is taken to mark decimals. If not: {--decimal ,}",
    "mixed-marks": "Column {column} has numbers like {cell!r}, whose sign is read as a decimal "
    "mark, though elsewhere that is {usual!r}.",
    "mostly-numbers": "Column {column} is mostly numbers, but is not read as such because of "
    "{cells:3}. To count those as missing, list them in {--missing}, or train with "
    "{--kind gaussian}.",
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
