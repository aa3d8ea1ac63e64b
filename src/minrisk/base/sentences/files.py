"""The sentences of the notices about files and their layout."""

SENTENCES = {
    "encoding": "{source} is not UTF-8, so it is read as Windows-1252. {--encoding} sets another.",
    "sheet": "{source}: sheet {sheet!r} is read. For {others}, give {--sheet}.",
    "title-rows": "{source}: the table is taken to start at line {line}. {--skip} sets another.",
    "numeric-header": "{source}: the numbers in line {line} are taken as names. If not: "
    "{--no-header}",
    "no-header": "{source} seems to have no header, so its columns are called column_1 to {last}. "
    "If line {line} is one, give {--header}.",
    "two-row-header": "{source}: lines {line} and {next} are taken as one header. If only the "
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
    "streamed": "The data is read part by part. The columns' ranges and gaps are a sample's.",
    "partly-described": "The file has about {rows:,} rows. This describes its start, middle and "
    "end.",
    "cost-matrix": "{about} For a cost matrix only {--decimal} holds, so change the file instead.",
}
