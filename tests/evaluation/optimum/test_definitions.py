import pytest

from minrisk import MinriskError, Problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 1_000_001, "over 1 MB"),
        ("nois = 0.1", "Did you mean 'noise'"),
        ("classes = 2", "no classes"),
        ("classes.a = { loc = 1 }", "Give `distribution`"),
    ],
    ids=range(4),
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(MinriskError, match=cause):
        Problem.from_toml(tmp_path / "p.toml")
