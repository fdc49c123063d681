"""How each learner is told its constraints. None is imported: a learner is known by its parameters and its module."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone

# More than any feature may have.
ALL_CATEGORIES = 2**20
# Parameters that speak of the user's columns, which are not those that a member is given.
BY_COLUMN = (
    "cat_column",
    "cat_feature",
    "categorical_column",
    "categorical_feature",
    "categorical_features",
    "exclude",
    "feature_contri",
    "feature_names",
    "feature_types",
    "feature_weights",
    "interaction_constraints",
    "interaction_cst",
    "max_bin_by_feature",
    "mc",
    "monotone_constraint",
    "monotone_constraints",
    "monotonic_cst",
)


@dataclass
class Learner:
    """An unfitted estimator with its constraints set."""

    template: Any
    most_categories: int = ALL_CATEGORIES
    fit_arguments: dict[str, Any] = field(default_factory=dict)

    def fit(self, matrix: Any, target: Any, weights: Any, seed: int) -> Any:
        member = clone(self.template).set_params(random_state=seed % 2**31)
        return member.fit(matrix, target, sample_weight=weights, **self.fit_arguments)


def constrain(estimator: Any, inputs: Sequence[tuple[str, bool, bool]]) -> Learner:
    """`inputs` gives each column's name, whether it must rise, and whether it holds categories."""
    parameters = estimator.get_params(deep=False)
    for key in BY_COLUMN:
        if _is_by_column(parameters.get(key)):
            raise ValueError(
                f"{key} is set on the estimator, but BoundedEnsemble gives it columns of its own, and sets their "
                "constraints; unset it, and declare what you know in `features`"
            )
    names, signs, categorical = zip(*((name, int(rises), kind) for name, rises, kind in inputs), strict=True)
    libraries = {kind.__module__.partition(".")[0] for kind in type(estimator).__mro__}
    set_params = clone(estimator).set_params

    if "lightgbm" in libraries:
        columns = [position for position, kind in enumerate(categorical) if kind]
        return Learner(set_params(monotone_constraints=list(signs)), fit_arguments={"categorical_feature": columns})
    if "xgboost" in libraries:
        kinds = ["c" if kind else "q" for kind in categorical]
        return Learner(set_params(monotone_constraints=signs, feature_types=kinds, enable_categorical=any(categorical)))
    if "interpret" in libraries and "monotone_constraints" in parameters:
        kinds = ["nominal" if kind else "continuous" for kind in categorical]
        return Learner(set_params(monotone_constraints=list(signs), feature_types=kinds, feature_names=list(names)))
    if "monotonic_cst" in parameters and "categorical_features" in parameters:
        template = set_params(monotonic_cst=list(signs), categorical_features=list(categorical))
        return Learner(template, most_categories=parameters["max_bins"])
    raise TypeError(
        f"BoundedEnsemble cannot constrain a {type(estimator).__name__}; it trains LightGBM, XGBoost, scikit-learn's "
        "histogram boosting and EBM. Fit other models under their own constraints, and pass a list of them"
    )


def _is_by_column(value: object) -> bool:
    # scikit-learn's words, such as "pairwise", name no column. XGBoost and LightGBM can spell a list as text.
    return value is not None and not (isinstance(value, str) and value.replace("_", "").isalpha())
