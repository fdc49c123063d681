"""How each learner is told its constraints, and trained on the order's embedding."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from monobound import _core
from monobound._fitted import libraries
from monobound._spec import Declaration

# More than any feature may have.
ALL_CATEGORIES = 2**20
# A learner judges when to stop on one of so many folds.
FOLDS = 10
# Parameters that speak of the user's columns, which are not those that a member is given.
BY_COLUMN = (
    *("cat_column", "cat_feature", "categorical_column", "categorical_feature", "categorical_features"),
    *("cegb_penalty_feature_coupled", "cegb_penalty_feature_lazy", "max_bin_by_feature"),
    *("fc", "feature_contri", "feature_contrib", "feature_penalty", "feature_weights", "fp"),
    *("forced_splits", "forced_splits_file", "forced_splits_filename", "forcedsplits_filename", "fs"),
    *("exclude", "feature_names", "feature_types", "forcedbins_filename"),
    *("interaction_constraints", "interaction_cst", "interactions"),
    *("mc", "monotone_constraint", "monotone_constraints", "monotonic_cst"),
)
TWEEDIE_POWER = 1.5
# The default objective of each library's regressor.
SQUARED_ERROR = (None, "reg:squarederror", "rmse", "squared_error")
FRACTIONAL = {"lightgbm": "cross_entropy", "xgboost": "reg:logistic"}
# The objectives whose raw scores are log odds.
LOG_ODDS = (None, "binary", "binary:logistic", "log_loss", "xentropy", *FRACTIONAL.values())
EARLY_STOPPING = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")


@dataclass
class Learner:
    """An unfitted estimator with its constraints set."""

    template: Any
    most_categories: int = ALL_CATEGORIES
    fit_arguments: dict[str, Any] = field(default_factory=dict)
    # Whether `fit` must be given rows to stop early on.
    needs_validation: bool = False
    # A column with fewer known values cannot be split.
    fewest_known: int = 0

    def fit(self, sample: _core.Sample, members: int, seed: int) -> Iterator[Any]:
        """Trains clones, each under its own bootstrap weights."""
        matrix, target, starts = sample.matrix(self.most_categories), sample.responses(), sample.starts()
        if self.fewest_known:
            # Histogram boosting fails on a column that is all missing, in the rows that it happens to sample too.
            matrix[:, (~np.isnan(matrix)).sum(axis=0) < self.fewest_known] = 0.0
        for position in range(members):
            own_seed, weights = (seed + position) % 2**31, sample.weights(seed, position)
            member = clone(self.template).set_params(random_state=own_seed)
            if not self.needs_validation:
                yield member.fit(matrix, target, sample_weight=weights, **self.fit_arguments, **_starts(member, starts))
                continue
            share = sample.fold(FOLDS, own_seed)
            held, kept = share > 0, share < 1
            arguments = self.fit_arguments | _validation(member, matrix[held], target[held], (weights * share)[held])
            if starts is not None:
                key = "base_margin_eval_set" if "xgboost" in libraries(member) else "eval_init_score"
                arguments |= _starts(member, starts[kept]) | {key: [starts[held]]}
            yield member.fit(matrix[kept], target[kept], sample_weight=(weights * (1 - share))[kept], **arguments)


def constrain(estimator: Any, inputs: Sequence[Mapping[str, Any]], labels: Sequence[Any] | None) -> Learner:
    """`inputs` describes the matrix's columns. `labels` are the user's, which a member knows as 0 and 1."""
    parameters = estimator.get_params(deep=False)
    _refuse_untranslatable(parameters)
    names, categorical = [it["name"] for it in inputs], [it["is_categorical"] for it in inputs]
    signs = [int(it["rises"]) for it in inputs]
    template, library = clone(estimator), libraries(estimator)
    if labels is not None and isinstance(parameters.get("class_weight"), Mapping):
        template.set_params(class_weight=_recoded(parameters["class_weight"], labels))

    if "lightgbm" in library:
        columns = [position for position, kind in enumerate(categorical) if kind]
        template.set_params(monotone_constraints=signs)
        arguments = {"categorical_feature": columns}
        return Learner(template, fit_arguments=arguments, needs_validation=_stops_early(parameters))
    if "xgboost" in library:
        kinds = ["c" if kind else "q" for kind in categorical]
        template.set_params(monotone_constraints=tuple(signs), feature_types=kinds, enable_categorical=any(categorical))
        return Learner(template, needs_validation=_stops_early(parameters))
    if "interpret" in library and "monotone_constraints" in parameters:
        kinds = ["nominal" if kind else "continuous" for kind in categorical]
        template.set_params(monotone_constraints=signs, feature_types=kinds, feature_names=names)
        return Learner(template)
    if "monotonic_cst" in parameters and "categorical_features" in parameters:
        template.set_params(monotonic_cst=signs, categorical_features=categorical)
        return Learner(template, most_categories=parameters["max_bins"], fewest_known=parameters["min_samples_leaf"])
    raise TypeError(
        f"BoundedEnsemble cannot constrain a {type(estimator).__name__}; it trains LightGBM, XGBoost, scikit-learn's "
        "histogram boosting and EBM. Fit other models under their own constraints, and pass a list of them"
    )


def follow_family(template: Any, declared: Declaration) -> None:
    """Gives a learner whose objective is still squared error that of the spec's family."""
    family, power = declared.get("family", "normal"), declared.get("power", TWEEDIE_POWER)
    parameters, library = template.get_params(deep=False), libraries(template)
    if family == "normal" or parameters.get("objective", parameters.get("loss")) not in SQUARED_ERROR:
        return
    if family == "fractional":
        if not library & FRACTIONAL.keys():
            raise ValueError(f"a {type(template).__name__} has no loss for shares; use LightGBM or XGBoost")
        template.set_params(objective=next(loss for name, loss in FRACTIONAL.items() if name in library))
        return
    tweedie = {"tweedie_variance_power": power} if family == "tweedie" else {}
    if "lightgbm" in library:
        template.set_params(objective=family, **tweedie)
    elif "xgboost" in library:
        template.set_params(objective="count:poisson" if family == "poisson" else f"reg:{family}", **tweedie)
    elif "interpret" in library:
        template.set_params(objective=f"{family}_deviance" + (f":variance_power={power}" if tweedie else ""))
    else:
        # Histogram boosting has no Tweedie loss. Poisson's allows zeros too, and estimates the same mean.
        template.set_params(loss="poisson" if tweedie else family)


def rebalancing(parameters: Mapping[str, Any]) -> str | None:
    """The parameter, if any, that makes a classifier's scores those of another base rate."""
    is_set = {
        "class_weight": isinstance(parameters.get("class_weight"), str),
        "scale_pos_weight": parameters.get("scale_pos_weight") not in (None, 1),
        "pos_bagging_fraction": parameters.get("pos_bagging_fraction", 1) != parameters.get("neg_bagging_fraction", 1),
        "auto_class_weights": parameters.get("auto_class_weights") not in (None, "None"),
        **{key: parameters.get(key) in (True, "true") for key in ("is_unbalance", "unbalance", "unbalanced_sets")},
    }
    return next((key for key in is_set if is_set[key]), None)


def _refuse_untranslatable(parameters: Mapping[str, Any]) -> None:
    for key in BY_COLUMN:
        if _is_by_column(key, parameters.get(key)):
            raise ValueError(
                f"{key} is set on the estimator, but BoundedEnsemble gives it columns of its own, and sets their "
                "constraints; unset it, and declare what you know in `features`"
            )
    codes = {"missing": parameters.get("missing"), "zero_as_missing": 0 if parameters.get("zero_as_missing") else None}
    for key, code in codes.items():
        if isinstance(code, int | float | np.number) and not np.isnan(code):
            raise ValueError(
                f"{key} is set on the estimator, but BoundedEnsemble gives it sums and negations of the values; "
                f"unset it, and declare special=[{code}]"
            )
    if rebalanced := rebalancing(parameters):
        raise ValueError(
            f"{rebalanced} is set on the estimator, so its scores would not be probabilities; unset it, and choose a "
            "threshold near the event's rate instead"
        )


def _is_by_column(key: str, value: object) -> bool:
    if key == "interactions":
        # EBM also takes a count, such as 10 or "3x".
        return not (value is None or np.isscalar(value) or value == [])
    # scikit-learn's words, such as "pairwise", name no column. XGBoost and LightGBM can spell a list as text.
    return value is not None and not (isinstance(value, str) and value.replace("_", "").isalpha())


def _recoded(class_weight: Mapping[Any, float], labels: Sequence[Any]) -> dict[int, float]:
    if unknown := [label for label in class_weight if label not in labels]:
        raise ValueError(f"class_weight names {unknown[0]!r}, but the labels are {list(labels)}")
    return {code: class_weight.get(label, 1.0) for code, label in enumerate(labels)}


def _starts(member: Any, starts: NDArray[Any] | None) -> dict[str, Any]:
    """The argument of `fit` that gives it each row's offset in log odds."""
    if starts is None:
        return {}
    keys = {"base_margin", "init_score"} & inspect.signature(member.fit).parameters.keys()
    if not keys or member.get_params().get("objective") not in LOG_ODDS or member.get_params().get("sigmoid", 1) != 1:
        raise ValueError(
            f"this {type(member).__name__} cannot start from an offset in log odds; use LightGBM, XGBoost or EBM, with "
            "its usual objective"
        )
    return {keys.pop(): starts}


def _stops_early(parameters: Mapping[str, Any]) -> bool:
    callbacks = [type(callback).__name__ for callback in parameters.get("callbacks") or ()]
    return "EarlyStopping" in callbacks or any(parameters.get(key) for key in EARLY_STOPPING)


def _validation(member: Any, matrix: NDArray[Any], target: NDArray[Any], weights: NDArray[Any]) -> dict[str, Any]:
    """The arguments of `fit` that give it these rows to stop on."""
    if "xgboost" in libraries(member):
        return {"eval_set": [(matrix, target)], "sample_weight_eval_set": [weights], "verbose": False}
    # LightGBM 4.7 deprecates `eval_set`.
    is_new = "eval_X" in inspect.signature(member.fit).parameters
    rows = {"eval_X": matrix, "eval_y": target} if is_new else {"eval_set": [(matrix, target)]}
    return rows | {"eval_sample_weight": [weights]}
