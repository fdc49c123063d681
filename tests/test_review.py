"""Explanations, metrics, verification and the report are the command line's."""

import json
import pickle
import runpy
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, MonotoneClassifier
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from support import DECLARED, ROOT, loan_book

X, y = loan_book(400, seed=3)


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (lambda model: model.explain(X, -1), "explain --row 400"),
        (
            lambda model: model.explain(X, 4, threshold=0.3, trace=True, epsilon=1e-4, baseline={"age": 30}),
            "explain --row 5 --threshold 0.3 --trace --epsilon 1e-4 --baseline age=30",
        ),
        (lambda model: model.importance(X), "explain --importance"),
        (lambda model: model.evaluate(X, y, threshold=0.25, by="purpose"), "evaluate --threshold 0.25 --by purpose"),
        (lambda model: model.evaluate(pl.from_pandas(X.assign(default=y)), pairs="none"), "evaluate --pairs none"),
    ],
)
def test_findings_are_the_command_lines_json_and_print_as_its_text(model, files, run, call, line):
    findings, (name, *flags) = pickle.loads(pickle.dumps(call(model))), line.split()
    assert findings == json.loads(run(name, *files, *flags, "--json"))
    assert f"{findings}\n" == run(name, *files, *flags)


def test_evaluate_takes_weights_and_groups_whatever_training_had(model, book):
    weights = np.arange(len(X)) % 5
    for fitted in (model, clone(model).fit(*book, sample_weight=book[0].age)):
        risk = fitted.predict_proba(X)[:, 1]
        assert fitted.evaluate(X, y)["auc"] == pytest.approx(roc_auc_score(y, risk))
        weighted = fitted.evaluate(X, y, sample_weight=weights, by=X.age > 50)
        assert weighted["auc"] == pytest.approx(roc_auc_score(y, risk, sample_weight=weights))
        assert len(weighted["groups"]) == 2


def test_evaluate_takes_rows_of_one_label(model):
    assert model.evaluate(X[y == 0], y[y == 0])["auc"] is None


@pytest.mark.parametrize("kind", [lambda X: X, pl.from_pandas, lambda X: np.asarray(X.to_records(index=False))])
def test_verify_passes_what_was_scored(model, applicants, kind):
    table, options = kind(applicants), {"threshold": 0.3, "epsilon": 5e-4}
    verification = model.verify(table, model.predict_bounds(table, witness=True, **options), **options)
    assert verification and verification["witnesses"] > 20


def test_verify_fails_a_bound_that_was_edited(model, applicants):
    scored = model.predict_bounds(applicants, witness=True)
    scored.loc[0, "lower"] += 0.01
    verification = model.verify(applicants, scored)
    assert not verification and [failure["row"] for failure in verification["failures"]] == [1]


def test_the_report_is_the_command_lines_and_displays_in_a_notebook(model, files, run, tmp_path):
    report = model.report(X, y, tmp_path / "report.html", threshold=0.3, by="purpose", reference=X)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    theirs = run("report", *files, "-o", "-", "--threshold", 0.3, "--by", "purpose", "--reference", files[1])
    assert page.count("<svg") > 10 and page[page.index("<svg") :] == theirs[theirs.index("<svg") :]
    assert ElementTree.fromstring(report._repr_html_().replace("\n", "&#10;")).get("srcdoc") == page


PLOTS = {
    "curve": {"feature": "income"},
    "variance": {"feature": "late_90"},
    "pair": {"feature": ["late_90", "late_30"]},
    "calibration": {"y": y},
    "stability": {"reference": X},
    **{kind: {"row": 2} for kind in ("case", "shapley", "variance-shapley")},
    **{kind: {"threshold": 0.3} for kind in ("importance", "variance-importance", "flow", "thresholds", "epsilons")},
}


def test_every_plot_is_its_own_picture(model):
    pictures = {model.plot(kind, X, **arguments)._repr_svg_() for kind, arguments in PLOTS.items()}
    assert len(pictures) == len(PLOTS)
    assert {ElementTree.fromstring(picture).tag for picture in pictures} == {"{http://www.w3.org/2000/svg}svg"}


def test_features_may_be_named_by_numpy_and_pandas(model):
    pair = X.columns[:2]
    assert model.report(X[:20], pair=pair).text == model.report(X[:20], pair=list(pair)).text
    with pytest.raises(ValueError, match="pair must be two features"):
        model.report(X, pair="income")
    matrix = X[pair].to_numpy()
    unnamed = MonotoneClassifier(members=2).fit(matrix, y)
    assert unnamed.plot("curve", matrix, feature=np.int64(1)).text == unnamed.plot("curve", matrix, feature=1).text


def test_a_plot_says_what_it_lacks(model):
    with pytest.raises(ValueError, match="curve and variance take a feature"):
        model.plot("curve", X)
    with pytest.raises(IndexError, match="position 400"):
        model.plot("case", X, row=400)


def test_an_outside_model_is_reviewed_in_the_same_way(book):
    model = BoundedEnsemble(LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1), **DECLARED, members=3).fit(*book)
    risk = model.predict_proba(X)[:, 1]
    assert model.explain(X, 7)["mean"] == risk[7] and model.explain(X, 7)["values"]["purpose"] == X.purpose[7]
    assert model.evaluate(X, y)["auc"] == pytest.approx(roc_auc_score(y, risk))
    assert "late_90 outranks late_30" in model.report(X, y, threshold=0.3).text


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/tutorial.py"))
    assert "breaks a declared rule" in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()


def test_verify_checks_reason_codes_and_rows_that_cannot_be_read(model):
    rows = X.assign(age=X.age.astype(object).where(X.index != 3, "old"))
    scored = model.predict_bounds(rows, threshold=0.3, witness=True, reasons=2, on_error="refer")
    verified = model.verify(rows, scored, threshold=0.3)
    assert verified and verified["unread"] == 1
    assert not model.verify(rows, scored.assign(reason_1="age"), threshold=0.3)
