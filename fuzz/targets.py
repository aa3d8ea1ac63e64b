"""For each parser: a check of one input, which may use a scratch file; and inputs to start from."""

import io
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from minrisk.data.reading.dataset import read_table
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.evaluation.optimum.problem import Problem
from minrisk.mail.clues import sources_of
from minrisk.mail.feature_keys import keys_of, tokenize
from minrisk.mail.mailboxes import mails_in
from minrisk.mail.message import parse, stamped
from minrisk.models.fitting.fit import InMemory, Options, fit
from minrisk.models.plans import Recipe
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.storage.model_file import load, save

TABLES = [
    b'a,b,c\n1,"x, ""y""\nz",2.5\n007,NA,\n',
    b"sep=;\r\nTitle;;\r\na;a;\r\n1.234,5 \x80;13.01.2024;WAHR\r\nTotal;(7);12%\r\n",
    b"1 2 ?\n3 4 01/13/2024\n",
    'k\tv\nham\t"é\nspam\t2024-01-02T03:04:05+01:00\n'.encode("utf-16"),
    b"n, a, b\nw,d,t\nHow?,When?,At?\n12 kg,03JAN21,7:45 pm,\n"
    b"1E1,45-01-03,\0,\n,Total,\n\nSource: x",
    b'"a" "b"\n"1" "R$ 3,50" "Mon, Jan-3rd-2021"\n"2" 4 21/01/03\n',
    b'# c\n{"a": 1, "b": [1]}\n{"a": NaN, "c": "x"}\n',
]
ARFF = b"""% c\n@relation r\n@attribute 'a b' real\n@attribute c {1,'x,y'}\n@attribute d date 'y'
@attribute e string\n@data\n1.5,'x,y',"2024-01-01",'it\\'s' % c\n?,1,?,z\n{0 3, 3 w}\n"""
MAIL = b"""From a@b Mon Jan  1 00:00:00 2001\nSubject: =?utf-8?q?a=C3=A9?= =?koi8-r?b?wsHC?=
X-Minrisk: Ham\n more\nContent-Type: multipart/mixed; boundary="b"\n\n--b
Content-Type: text/html; charset=gb2312\nContent-Transfer-Encoding: quoted-printable\n
<a href=3Dx>&#228;&amp;=C3=E2</a>\n--b\nContent-Type: message/rfc822\n
Content-Transfer-Encoding: base64\n\nYWJj\n--b--\n>From x\n\nFrom a@b Mon 00:00\nA: b\r\n\r\nc"""
PROBLEM = b"""noise = 0.1
[classes.a]\nprior = 0.9\ndistribution = "multivariate_normal"\nmean = [0, 1]
cov = [[1, 0], [0, 2]]
[classes.b]\nprior = 0.1\nindependent = [{ distribution = "gamma", a = 2 }, { mixture = [
{ weight = 0.3, distribution = "norm", loc = -2 }, { weight = 0.7, distribution = "t", df = 4 }] }]
"""
COUNTS = b"""classes.a = { distribution = "multinomial", n = 3, p = [0.5, 0.5] }
classes.b.independent = [{ distribution = "poisson", mu = 2 }, { distribution = "geom", p = 1 }]
"""


def check_table(data: bytes, path: Path) -> None:
    path.write_bytes(data)
    read_table(path)


def check_arff(data: bytes, path: Path) -> None:
    path.write_bytes(data)
    read_table(path, format="arff")


def check_problem(data: bytes, path: Path) -> None:
    path.write_bytes(data)
    problem = Problem.from_toml(path)
    problem.posterior(problem.sample(3)[0])


def check_mail(data: bytes, _: Path) -> None:
    for found in mails_in(io.BytesIO(data), "mail"):
        tokens = tokenize(parse(found.raw))
        assert [len(k) // 4 for k in keys_of(tokens)] == list(map(len, sources_of(tokens)))
        out = b"".join(stamped(found.raw, "X-Minrisk", "ours"))
        assert b"X-Minrisk: ours" in out


@cache
def _rows():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 40)
    rows = [
        [random.normal(y), random.normal(), "ab"[y ^ (n % 5 == 0)], n % 3, f"w{y} v"]
        for n, y in enumerate(labels)
    ]
    return as_table(rows), as_labels(labels)


@cache
def _models(path: Path) -> list[dict[str, bytes]]:
    found = []
    for name in "auto", "naive", "tan", "lda", "qda":
        recipe = Recipe(name, "yeo-johnson" if name == "qda" else None)
        kinds = {4: "text"} | ({1: "kernel", 3: "poisson"} if name == "naive" else {})
        save(Predictor(fit(InMemory(*_rows()), Options(recipe, kinds))), path)
        with zipfile.ZipFile(path) as archive:
            found.append({member: archive.read(member) for member in archive.namelist()})
    return found


def _model_seeds(path: Path) -> list[bytes]:
    documents = [bytes([n]) + model["model.json"] for n, model in enumerate(_models(path))]
    return [*documents, path.read_bytes()]


def check_model(data: bytes, path: Path) -> None:
    """Checksums would catch most changes to a file, so a changed document is packed anew."""
    models = _models(path)
    if data.startswith(b"PK") or not data:
        path.write_bytes(data)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for name, member in (models[data[0] % len(models)] | {"model.json": data[1:]}).items():
                archive.writestr(name, member)
    model, table = load(path).model, _rows()[0]
    if len(model.plan.kinds) == table.n_columns:
        model.probabilities(table)


TARGETS = {
    "table": (check_table, lambda _: TABLES),
    "arff": (check_arff, lambda _: [ARFF]),
    "model": (check_model, _model_seeds),
    "problem": (check_problem, lambda _: [PROBLEM, COUNTS]),
    "mail": (check_mail, lambda _: [MAIL]),
}
