import re
from pathlib import Path

import pytest

import minrisk
from minrisk.base.notice_templates import NOTICE_TEMPLATES
from minrisk.base.notices import Notice, NoticeTally


def test_every_code_has_a_sentence_and_every_sentence_a_use():
    source = "".join(path.read_text() for path in Path(minrisk.__file__).parent.rglob("*.py"))
    codes = re.findall(r'Notice\(\s*"([a-z-]+)"(?: if .* else "([a-z-]+)")?', source)
    assert {code for pair in codes for code in pair if code} == set(NOTICE_TEMPLATES)


def test_a_cell_that_looks_like_a_flag_or_a_field_stays_as_it_is(read, notices):
    read("x,y\n" + "1,a\n" * 90 + "--dry-run,a\n{column},a\n")
    assert notices[0].endswith("'--dry-run', '{column}'.")
    with pytest.raises(minrisk.MinriskError, match=r"'a --no-header' holds .* decimal=\",\""):
        read('a --no-header,b\n"1,234",x\n')


def test_a_notice_names_a_flag_or_an_argument(run, loans_csv):
    loans_csv.assign(leak=loans_csv.outcome).to_csv("loans.csv", index=False)
    assert "--kind 'leak' ignore" in run("train loans.csv --target outcome --model naive").stderr
    with pytest.warns(minrisk.MinriskWarning, match="kinds={'leak': 'ignore'}") as caught:
        (notice,) = minrisk.train("loans.csv", "outcome", model="naive").notices
    assert (notice.code, notice.columns) == ("leak", ("leak",))
    assert (caught[0].message.notice, caught[0].filename) == (notice, __file__)


def test_only_notices_of_one_column_are_merged():
    tally = NoticeTally()
    for column, count in ("week 1 a", 2), ("week 2 a", 3), ("week 1 a", 4):
        tally.add(Notice("stray-cells", column, count=count, cells=("x",)))
    found = [(each.columns, each.facts["count"], "first of 2" in str(each)) for each in tally]
    assert found == [(("week 1 a",), 2, True), (("week 2 a",), 3, False)]
