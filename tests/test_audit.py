"""The promises, checked from outside on the public datasets, through the command line alone."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from audit import Audit
from common import Dataset
from sklearn.metrics import roc_auc_score
from support import RATIOS, lenders_book

NARROW = ["gmsc", "gmsc-paper", "compas", "law", "happiness", "mammography", "auto-mpg"]
WIDE = ["heloc", "taiwan", "german", "hmeq", "telco", "houses", "motor"]
PARTIAL = ["compas-within", "gmsc-within", "heloc-within", "houses-grove", "mammography-grades"]


@pytest.fixture
def fitted(data_folder, run, tmp_path):
    """Fits a spec of examples/ to its whole dataset, and returns the paths of the model, the spec and the data."""

    def fitted(name, *options):
        dataset, model, data = Dataset.load(data_folder, name), tmp_path / "model.json", tmp_path / "data.csv"
        dataset.frame.to_csv(data, index=False)
        run("fit", data, "--spec", dataset.spec_path, "-o", model, *options)
        return model, dataset.spec_path, data

    return fitted


@pytest.fixture
def audit(command):
    return lambda *arguments: Audit(command, *arguments).run()


@pytest.mark.parametrize("name", NARROW + WIDE + PARTIAL)
def test_the_audit_holds_under_both_rules(fitted, audit, name):
    files = fitted(name)
    audit(*files)
    audit(*files, "--rule=paper")


@pytest.mark.parametrize("measure", ["variance", "logit-variance"])
@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
def test_the_audit_holds_under_a_log_link(run, audit, tmp_path, family, measure):
    random, count = np.random.default_rng(0), 6000
    rows = pd.DataFrame({"at_fault": random.poisson(0.4, count), "other": random.poisson(0.8, count)})
    rows = rows.assign(density=random.lognormal(5, 1, count), years=random.uniform(0.1, 2, count))
    mean = rows.years * 0.3 * np.exp(0.6 * rows.at_fault + 0.3 * rows.other) * (rows.density / 150) ** 0.4
    claims = random.poisson(mean)
    rows["y"] = {"poisson": claims, "gamma": random.gamma(2, 900 * mean), "tweedie": random.gamma(claims, 900)}[family]
    model, spec, data = (tmp_path / name for name in ("model.json", "spec.toml", "data.csv"))
    rows.to_csv(data, index=False)
    spec.write_text(
        f"target = 'y'\ntask = 'regression'\nfamily = '{family}'\nexposure = 'years'\n"
        "strong = [['at_fault', 'other']]\n"
        "features = { at_fault = 'increasing', other = 'increasing', density = 'increasing' }\n"
    )
    run("fit", data, "--spec", spec, "-o", model)
    audit(model, spec, data, f"--measure={measure}")


@pytest.fixture
def ratios(run, tmp_path):
    """Fits the book of ratios, and returns the paths of the model, the spec and the data."""

    def ratios(keys=""):
        (X, y), files = lenders_book(3000), [tmp_path / name for name in ("model.json", "spec.toml", "data.csv")]
        X.assign(default=0.1 + 0.7 * y if keys else y).to_csv(files[2], index=False)
        files[1].write_text(keys + RATIOS)
        run("fit", files[2], "--spec", files[1], "-o", files[0], "--members", 16)
        return files

    return ratios


@pytest.mark.parametrize("keys", ["", "task = 'regression'\nfamily = 'fractional'"])
def test_the_audit_holds_for_formulas_floors_an_offset_and_shares(ratios, audit, keys):
    checked = audit(*ratios(keys), "--measure=logit-variance", "--epsilon=0.04")
    assert min(checked.values()) >= 20, checked


@pytest.mark.parametrize(
    ("declared", "claimed", "promise"),
    [
        ('"loan / income"', '"2 * loan / income"', "satisfies loan_to_income"),
        ('{ shape = "decreasing"', '{ shape = "increasing"', "is ordered in income"),
    ],
)
def test_the_audit_fails_a_model_that_does_not_keep_its_spec(ratios, audit, declared, claimed, promise):
    model, spec, data = ratios()
    spec.write_text(RATIOS.replace(declared, claimed))
    with pytest.raises(AssertionError, match=promise):
        audit(model, spec, data, "--measure=logit-variance", "--epsilon=0.02")


@pytest.mark.parametrize("name", ["gmsc-paper", "compas", "law", "happiness", "mammography"])
def test_the_audit_holds_for_the_paper_recipe(fitted, audit, name):
    # On compas and law these members agree so well that the default ε may leave no bound to check.
    epsilon = 1e-4 if name in {"compas", "law"} else 1e-3
    audit(*fitted(name, "--recipe", "paper"), f"--epsilon={epsilon}")


@pytest.mark.parametrize("name", NARROW)
def test_every_bound_is_exact_by_default(fitted, predict, name):
    model, _, data = fitted(name)
    scored = predict(model, data)
    assert not scored["confident"].all()
    assert scored[["lower_exact", "upper_exact"]].all(axis=None)


def test_under_the_papers_rule_a_tiny_dataset_is_told_which_epsilon_would_suit(fitted, command, predict):
    model, _, data = fitted("happiness")
    line = [command, "predict", model, data, "--rule", "paper"]
    summary = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    suited = float(summary.split("An epsilon of ")[1].split()[0])
    assert suited > 0.001
    assert predict(model, data, "--rule", "paper", "--epsilon", suited)["confident"].mean() >= 0.5


# Without pairs, gmsc gets 0.862. For compas and law, it is 0.003 under the AUC of InterpretML's EBM on this split: .7268 and .8623.
@pytest.mark.parametrize(("name", "least"), [("gmsc", 0.8645), ("compas", 0.7238), ("law", 0.8593)])
def test_the_auc_on_held_out_rows(data_folder, run, predict, tmp_path, name, least):
    dataset = Dataset.load(data_folder, name)
    train, test = dataset.split()
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    run("fit", tmp_path / "train.csv", "--spec", dataset.spec_path, "-o", tmp_path / "model.json")
    scored = predict(tmp_path / "model.json", tmp_path / "test.csv", "--no-bounds")
    assert roc_auc_score(dataset.target(test), scored["mean"]) >= least
