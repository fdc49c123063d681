"""The parts of their docstrings that the estimators share."""

SHARED = """features : dict, optional
        Each column's shape: "increasing", "decreasing", "free" or "categorical"; or a dict of `shape` and a feature's
        other keys in a spec file, such as `formula`, `special`, `cap` and `order`. An array's columns go by position.
        Other columns are free, or categorical when they do not hold numbers, except those that a formula reads.
    strong : list of lists, optional
        Features, most important first. Moving an amount to a later one never raises the prediction.
    weak : list of lists, optional
        Features, most important first. The larger of two values counts for more in the earlier one.
    special : list of float or str, optional
        Codes that are not quantities, for every numeric feature.
    offset : str, optional
        The column of X that is added to every prediction, on the scale of the link, in fitting and in scoring.
    adverse : {"high", "low"}, optional
        The side of the prediction that is bad for the person, which reasons follow. It is taken to be "high" for a
        regression, or where the positive label is the rarer one.
    group : str, optional
        The column of X that names the unit, such as a customer, whose rows are not independent.
    count : str, optional
        The column of X that says how many cases each row stands for.
    spec : path, optional
        A spec file, in place of the arguments that declare. Columns that it does not list are ignored.
    random_state : int, RandomState or None, default=0
        The same data, spec and seed give the same model.
    n_jobs : int, optional
        Threads; by default one for each core. Results never depend on it.
    verbose : bool, optional
        By default, long work shows a progress bar in a terminal or a notebook. True also prints the command line's
        summaries, and False shows nothing."""

CLASSIFIER = """positive : label, optional
        The label whose probability "increasing" and "decreasing" speak of, and `predict_bounds` gives. It is needed
        unless the labels are 0 and 1, -1 and 1, False and True, or no and yes.
    base_rate : float, optional
        The event's share in the population, when the training rows were sampled by outcome."""

REGRESSOR = """family : {"normal", "poisson", "gamma", "tweedie", "fractional"}, default="normal"
        The distribution of a regression's target. The middle three have a log link, so that effects multiply. The last
        is for shares from 0 to 1.
    power : float, default=1.5
        The Tweedie family's power, between 1 and 2.
    exposure : str, optional
        Under a log link, the column of X over which y is a total. Predictions and thresholds are for one unit of it."""

OWN = """interactions : "auto", "none" or list of pairs, default="auto"
        Pairs of features that get a surface of their own. By default, those that the data show to interact.
    trees : {"auto", "none"}, optional
        Whether monotone trees follow the curves and pairs, where held-out rows show a clear gain. By default they may,
        unless `interactions` is "none" or a list.
    champion : LightGBM or XGBoost model, or path, optional
        A fitted estimator or Booster whose own prediction is to be the mean, with the members giving the doubt. It must
        be proven to obey the spec. Its columns are matched to the features by name.
    groves : list of lists, optional
        Features that may interact.
    members : int, optional
        The size of the ensemble: by default 96, or 10 for the paper's recipe.
    recipe : {"bootstrap", "paper"}, default="bootstrap"
        How the members are trained."""

FITTED = """spec_ : dict
        The spec in force, with the keys of a spec file.
    policy_ : dict
        The rule, measure, epsilon, level, tolerance and threshold that every method starts from.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, when the training table had names."""


def fill_docstring(estimator: type) -> None:
    parts = {"shared": SHARED, "classifier": CLASSIFIER, "regressor": REGRESSOR, "own": OWN, "fitted": FITTED}
    for mark, text in parts.items():
        estimator.__doc__ = estimator.__doc__ and estimator.__doc__.replace(f"{{{mark}}}", text)
