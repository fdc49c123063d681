"""Test accuracy with the defaults, beside the model without pairs and tuned monotone LightGBM; and the rows referred."""

import json
import tempfile
import warnings
from pathlib import Path

from boosting import Boosting
from common import Dataset, fit, parser, predict, print_table, run
from sklearn.metrics import roc_auc_score, root_mean_squared_error

DATASETS = ["gmsc", "hmeq", "taiwan", "compas", "telco", "law", "heloc", "german", "houses"]
THRESHOLD = 0.3


def cells(dataset: Dataset, folder: Path) -> list[object]:
    train, test = dataset.split()
    metric = root_mean_squared_error if dataset.is_regression else roc_auc_score
    additive = folder / "additive.toml"
    additive.write_text('interactions = "none"\n' + dataset.spec_path.read_text())
    model, without = (
        fit(train, dataset.spec_path, folder / "model.json"),
        fit(train, additive, folder / "additive.json"),
    )
    scored = predict(model, test, "--threshold", THRESHOLD)
    means = [scored["mean"], predict(without, test, "--no-bounds")["mean"], Boosting(dataset).fit(train).predict(test)]
    return [
        f"{dataset.name} ({'RMSE' if dataset.is_regression else 'AUC'})",
        *(f"{metric(dataset.target(test), mean):.4f}" for mean in means),
        len(json.loads(run("inspect", model, "--json"))["interactions"]),
        "" if dataset.is_regression else f"{(scored['decision'] == 'refer').mean():.1%}",
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--datasets", nargs="+", default=DATASETS)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    header = ["Data", "Default", "No pairs", "LightGBM, tuned", "Pairs of features", f"Referred at {THRESHOLD}"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (cells(Dataset.load(arguments.data, name), Path(folder)) for name in arguments.datasets)
        print_table("Accuracy", header, rows)


if __name__ == "__main__":
    main()
