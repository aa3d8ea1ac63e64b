"""Find the rows of a comparison that any of its models was trained on."""

from collections.abc import Mapping

import numpy as np

from minrisk.base.arrays import Array, Flags
from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice, Notify
from minrisk.predictor.monitoring.fingerprint import (
    Fingerprint,
    rules_out_training_rows,
    trained_stretch,
)
from minrisk.predictor.predictor import Predictor

_GIVE_NEW_ROWS = (
    "A model does better on its training rows than on new ones. Give only new rows, or train it "
    "again without the rows that you compare on."
)
# With training rows left out, at least this many labelled rows must remain.
_FEWEST_NEW_ROWS = 50


def _fingerprints(model: Predictor) -> list[Fingerprint]:
    """Return the fingerprints of the model's training table and of the batches added to it."""
    added = model.stored_ledger.batches[1:] if model.stored_ledger else ()
    fingerprints = [model.training_row_finder().fingerprint, *(each.fingerprint for each in added)]
    return list(filter(None, fingerprints))


def are_new_to(model: Predictor, row_hashes: Array) -> bool:
    """Return whether the model's fingerprints show that most rows of these hashes are new to it."""
    fingerprints = _fingerprints(model)
    is_known = model.training_row_finder().fingerprint is not None
    return is_known and all(rules_out_training_rows(each, row_hashes) for each in fingerprints)


def find_training_rows(
    models: Mapping[str, Predictor],
    hashes_by_model: Mapping[str, Array],
    is_labelled: Flags,
    source: str,
    notify: Notify,
) -> Flags:
    """Return which rows any model may have been trained on, [rows], or refuse the table.

    Each model has its own hash of every row, [rows], as it reads its own columns.
    """
    is_trained_on = np.zeros(len(is_labelled), bool)
    for name, model in models.items():
        row_hashes = hashes_by_model[name]
        fingerprints = _fingerprints(model)
        of_model = np.zeros_like(is_trained_on)
        for fingerprint in fingerprints:
            stretch = trained_stretch(fingerprint, row_hashes)
            if stretch is None:
                n_seen = min(round(fingerprint.rows_among(row_hashes)), len(row_hashes))
                some = f"about {n_seen:,}" if n_seen else "some"
                raise MinriskError(
                    f"{source}: {some} of its {len(row_hashes):,} rows are training rows of "
                    f"{quote(name)}, and a model file cannot tell which. {_GIVE_NEW_ROWS}"
                )
            of_model |= stretch
        is_trained_on |= of_model
        is_mostly_trained_on = is_trained_on[is_labelled].mean() > 0.5
        n_left = np.count_nonzero(is_labelled & ~is_trained_on)
        if of_model.any() and is_mostly_trained_on and n_left < _FEWEST_NEW_ROWS:
            share = "most" if n_left else "all or nearly all"
            raise MinriskError(
                f"{source}: {share} of its labelled rows are training rows of {quote(name)}, and a "
                f"comparison needs at least {_FEWEST_NEW_ROWS} new ones. {_GIVE_NEW_ROWS}"
            )
        if count := np.count_nonzero(of_model & is_labelled):
            first_row, last_row = np.flatnonzero(of_model)[[0, -1]] + 1
            facts = {"first": int(first_row), "last": int(last_row), "count": int(count)}
            notify(Notice("trained-stretch", source=source, name=name, **facts))
    return is_trained_on
