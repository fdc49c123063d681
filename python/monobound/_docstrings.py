"""The parts of their docstrings that the estimators share."""

SHARED = """features : dict, optional
        Each column's shape: "increasing", "decreasing", "free" or "categorical"; or a dict of `shape` and any of
        `special`, `cap`, `bins`, `grid`, `order`, `within` and `why`, as in a spec file. An array's columns go by
        position. Other columns are free, or categorical when they do not hold numbers.
    strong : list of lists, optional
        Features, most important first. Moving an amount to a later one never raises the prediction.
    weak : list of lists, optional
        Features, most important first. The larger of two values counts for more in the earlier one.
    special : list of float, optional
        Codes that are not quantities, for every numeric feature.
    spec : path, optional
        A spec file, in place of the arguments that declare. Columns that it does not list are ignored.
    random_state : int, RandomState or None, default=0
        The same data, spec and seed give the same model.
    n_jobs : int, optional
        Threads; by default one for each core. Results never depend on it.
    verbose : bool, optional
        By default, long work shows a progress bar in a terminal or a notebook. True also prints the command line's
        summaries, and False shows nothing."""

OWN = """groves : list of lists, optional
        Features that may interact.
    members : int, optional
        The size of the ensemble: by default 96, or 10 for the paper's recipe.
    recipe : {"bootstrap", "paper"}, default="bootstrap"
        How the members are trained."""

FITTED = """spec_ : dict
        The spec in force, with the keys of a spec file.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, when the training table had names."""


def fill_docstring(estimator: type) -> None:
    for mark, text in {"{shared}": SHARED, "{own}": OWN, "{fitted}": FITTED}.items():
        estimator.__doc__ = estimator.__doc__ and estimator.__doc__.replace(mark, text)
