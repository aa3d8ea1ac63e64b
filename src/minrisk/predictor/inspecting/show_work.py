"""The worked calculation of one row, which is read, checked and decided as `predict` does it."""

from minrisk.base.arrays import Floats, PriorsLike
from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.tables.labels import shares_of
from minrisk.explaining.worked.calculation import Calculation, Step
from minrisk.explaining.worked.likelihood_steps import likelihood_steps
from minrisk.explaining.worked.odds_steps import card_steps, prior_shift, shapley_steps
from minrisk.explaining.worked.read_row import ReadRow
from minrisk.models.model import Model
from minrisk.predictor.inspecting.contributions import default_class
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.predicting.one_row import decide_one_row
from minrisk.predictor.predicting.predict import check_counts
from minrisk.predictor.predicting.scoring import Scoring, checked_priors, open_rows
from minrisk.predictor.predictor import Predictor


def calculation_of(
    predictor: Predictor,
    rows: NewRows,
    notify: Notify,
    *,
    number: int | None,
    priors: PriorsLike | None,
    accept_units: bool,
) -> Calculation:
    """Return the calculation of the row with this `number` from 1, or else of the only row."""
    check_counts(number=number)
    priors = checked_priors(predictor, priors)
    cells, _, _ = open_rows(predictor, rows.data, rows.dialect, notify, every_row=True)
    kept = [cells.find(name, "to keep") for name in rows.keep]
    scoring = Scoring(predictor, cells, notify, accept_units, priors, kept)
    decided = decide_one_row(scoring, position=(number or 1) - 1)
    n_rows = decided.rows_in_table
    if number is None and n_rows > 1:
        raise MinriskError(
            f"A calculation is of one row, and these are {n_rows:,}. Give one, or its number."
        )

    classes = predictor.classes
    risks = decided.risks
    actions = risks.prices.choices
    row = ReadRow(predictor.model, decided.table, predictor.dates)
    steps, against = _steps(predictor, row, decided.posterior, _given_priors(predictor, priors))
    return Calculation(
        target=predictor.target,
        classes=classes,
        steps=tuple(steps),
        against=None if against is None else classes[against],
        posterior=decided.posterior,
        actions=actions,
        costs=decided.costs,
        expected_costs=risks.risks[0],
        choice=actions[risks.chosen[0]],
        rule=predictor.rule,
        amounts=decided.amounts,
        number=number or 1,
        rows=n_rows,
        kept={name: _text_of(decided.cells[name][0]) for name in kept},
    )


def _steps(
    predictor: Predictor, row: ReadRow, posterior: Floats, given_priors: Floats | None
) -> tuple[list[Step], int | None]:
    """Return the row's steps, and the position of the class that they are odds against, if any."""
    model = predictor.model
    if card := predictor.card:
        against = 1 - card.factor.positive
        steps = list(card_steps(row, card))
    elif isinstance(model, Model) and model.name != "auto":
        return likelihood_steps(row, given_priors), None
    else:
        against = int(posterior.argmax())
        if len(model.classes) == 2:
            against = 1 - model.classes.index(default_class(predictor))
        steps = list(shapley_steps(row, predictor.shapley, against))
    if given_priors is not None:
        steps.append(prior_shift(row, given_priors, against))
    return steps, against


def _given_priors(predictor: Predictor, priors: PriorsLike | None) -> Floats | None:
    """Return the priors [classes] that were given now or in training, if any."""
    if priors is not None:
        return shares_of(priors, predictor.classes)
    return None if predictor.model.settings.priors is None else predictor.model.prior


def _text_of(cell: object) -> str | None:
    """Return a cell as text, or None if it is empty."""
    return None if cell is None else str(cell)
