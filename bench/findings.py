"""The paper's findings on what drives doubt (its figures 3 to 7), looked for in monobound's models.

It prints the tables of docs/findings.md, and with --figure gathers the five plots from the reports into one SVG.
"""

import json
import math
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, fit, parser, predict, print_table, run
from sklearn.ensemble import HistGradientBoostingClassifier

# The row of equation 27, in the order of examples/gmsc-paper.toml. The paper gives its income as 10,000 to 50,000.
FAILED_EXAMPLE = [0, 0, 1, 20_000, 2, 0.90, 1.06, 25, 10, 57]
LONG_TAILED = ["RevolvingUtilizationOfUnsecuredLines", "DebtRatio"]
RECIPES = ["bootstrap", "paper"]


def shares(values: dict[str, float]) -> pd.Series:
    return (series := pd.Series(values)) / series.abs().sum()


def explained(model: Path, rows: pd.DataFrame, part: str, *options: object) -> pd.Series:
    found = json.loads(run("explain", model, "-", "--json", *options, frame=rows))
    return shares({feature["feature"]: feature[part] for feature in found.get("shapley", found)["features"]})


def importance_in_trees(dataset: Dataset) -> pd.Series:
    """The same importance, by its definition, for an unconstrained model from another library."""
    X = dataset.frame[list(dataset.spec["features"])]
    trees = HistGradientBoostingClassifier(max_depth=3, random_state=0).fit(X.to_numpy(), dataset.target(dataset.frame))
    count = X.shape[1]
    members = [np.array([bits >> at & 1 for at in range(count)], dtype=bool) for bits in range(1 << count)]
    worth = [trees.predict_proba(np.where(chosen, X, X.median()))[:, 1] for chosen in members]

    def value(at: int) -> np.ndarray:
        others = (bits for bits in range(1 << count) if not bits >> at & 1)
        return sum((worth[bits | 1 << at] - worth[bits]) / math.comb(count - 1, bits.bit_count()) for bits in others)

    return shares({name: np.abs(value(at)).mean() for at, name in enumerate(X)})


def print_shares(title: str, columns: dict[str, pd.Series]) -> None:
    table = pd.DataFrame(columns).sort_values(next(iter(columns)), ascending=False, key=abs).head(4)
    print_table(title, ["Feature", *table], ([name, *map("{:.0%}".format, row)] for name, row in table.iterrows()))


def print_unsure(title: str, models: dict[str, Path], rows: pd.DataFrame, groups: dict[str, str]) -> None:
    unsure = pd.DataFrame({recipe: ~predict(model, rows, "--no-bounds").confident for recipe, model in models.items()})
    chosen = {name: unsure[rows.eval(condition)] for name, condition in groups.items()}
    lines = ([name, f"{len(part):,}", *map("{:.1%}".format, part.mean())] for name, part in chosen.items())
    print_table(title, ["Rows", "Count", *models], lines)


def plot(page: str, title: str, caption: str) -> str:
    """The last plot of this title in a report, under a new one."""
    svg = [svg for svg in re.findall("<svg .*?</svg>", page) if f"<title>{title}</title>" in svg][-1]
    return svg.replace(f">{title}<", f">{caption}<")


def save_figure(path: Path, plots: list[str]) -> None:
    cells = "".join(
        f'<g transform="translate({at % 3 * 475} {at // 3 * 320})">{svg}</g>' for at, svg in enumerate(plots)
    )
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1405 620">{ground}{cells}</svg>\n')


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--figure", type=Path, help="an SVG file to write")

    options = arguments.parse_args()
    gmsc, compas, law = datasets = [Dataset.load(options.data, name) for name in ("gmsc-paper", "compas", "law")]
    with tempfile.TemporaryDirectory() as folder:
        models = {
            dataset.name: {
                recipe: fit(dataset.frame, dataset.spec_path, Path(folder, dataset.name + recipe), "--recipe", recipe)
                for recipe in RECIPES
            }
            for dataset in datasets
        }
        example = pd.DataFrame([FAILED_EXAMPLE], columns=list(gmsc.spec["features"]))
        columns = {
            recipe: explained(model, example, "variance", "--row", 1) for recipe, model in models[gmsc.name].items()
        }
        means = [f"--baseline={name}={gmsc.frame[name].mean()}" for name in LONG_TAILED]
        columns["bootstrap, means"] = explained(models[gmsc.name]["bootstrap"], example, "variance", "--row", 1, *means)
        print_shares("Figure 3: the variance of the failed gmsc example", columns)

        ages = {
            "20 or under": "age <= 20",
            "21 to 25": "20 < age <= 25",
            "26 to 65": "25 < age <= 65",
            "over 65": "age > 65",
        }
        print_unsure("Figure 4: unsure rows by age in compas", models["compas"], compas.frame, ages)
        for figure, dataset in [(5, compas), (6, law)]:
            fitted = models[dataset.name].items()
            columns = {recipe: explained(model, dataset.frame, "mean", "--importance") for recipe, model in fitted}
            print_shares(
                f"Figure {figure}: importance in {dataset.name}", columns | {"trees": importance_in_trees(dataset)}
            )
        scores = {"LSAT 30 or under": "lsat <= 30", "LSAT over 30": "lsat > 30"}
        tiers = {"tiers 5 and 6": "tier >= 5", "tiers 1 to 4": "tier < 5"}
        cells = {f"{score}, {tier}": f"{scores[score]} and {tiers[tier]}" for score in scores for tier in tiers}
        print_unsure("Figure 7: unsure rows by LSAT and tier in law", models["law"], law.frame, cells)

        if options.figure:
            tables = [(gmsc, example), (compas, compas.frame), (law, law.frame)]

            pages = [
                run("report", models[of.name]["bootstrap"], "-", "-o", "-", "--row", 1, frame=rows)
                for of, rows in tables
            ]
            wanted = [
                (0, "Row 1: what drives its doubt", "3. gmsc: the doubt of the failed example"),
                (1, "What drives the prediction", "5. compas: importance"),
                (2, "What drives the prediction", "6. law: importance"),
                (1, "age", "4. compas: variance against age"),
                (2, "lsat", "7. law: variance against LSAT"),
                (2, "tier", "7. law: variance against tier"),
            ]
            save_figure(options.figure, [plot(pages[page], title, caption) for page, title, caption in wanted])


if __name__ == "__main__":
    main()
