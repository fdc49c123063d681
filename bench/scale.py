"""Time and peak memory on long tables, and on tables at the stated limits. Needs Linux, GNU time and pyarrow."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
import pandas as pd
from common import write

SCORED_ROWS = 10_000_000


def measure(*arguments: object) -> common.Measured:
    return common.measure(common.binary(), *arguments)


def cells(figures: common.Measured) -> list[str]:
    return [f"{figures.seconds:.2f}", f"{figures.megabytes:.0f}"]


def resampled(dataset: common.Dataset, rows: int) -> pd.DataFrame:
    """Rows drawn with replacement. The ratios are jittered, so that more rows also means more distinct values."""
    frame = dataset.frame.sample(rows, replace=True, random_state=0)
    for name in ("RevolvingUtilizationOfUnsecuredLines", "DebtRatio"):
        frame[name] = (frame[name] * np.random.default_rng(0).uniform(0.999, 1, rows)).round(9)
    return frame


def scoring(dataset: common.Dataset, scratch: Path) -> Iterator[list[object]]:
    model, frame = common.fit(dataset.frame, dataset.spec_path, scratch / "m.json"), resampled(dataset, SCORED_ROWS)
    for name, suffix in [("CSV", ".csv"), ("Parquet", ".parquet")]:
        for rows in (SCORED_ROWS // 10, SCORED_ROWS):
            data, output = write(frame[:rows], scratch / f"in{suffix}"), scratch / f"out{suffix}"
            plain = measure("predict", model, data, "--no-bounds", "-o", output).seconds
            peak = measure("predict", model, data, "--threshold", 0.3, "-o", output).megabytes
            yield [name, f"{rows:,}", f"{peak:.0f}", f"{plain:.2f}"]


def fitting(dataset: common.Dataset, scratch: Path) -> Iterator[list[object]]:
    before = None
    for rows in (15_000, 150_000, 1_500_000):
        data = write(resampled(dataset, rows), scratch / "in.csv")
        figures = min(measure("fit", data, "--spec", dataset.spec_path, "-o", scratch / "m.json") for _ in range(3))
        yield [f"{rows:,}", *cells(figures), f"{figures.seconds / before:.1f}" if before else ""]
        before = figures.seconds


def at_the_limits(scratch: Path) -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.normal(size=(10_000, 500)).round(3)).add_prefix("x")
    labels = pd.DataFrame({f"c{column}": random.permutation(200_000) % 50_000 for column in range(10)})
    for name, frame, shape, signal in [
        ("500 increasing features, 10,000 rows", wide, "increasing", wide.sum(axis=1) / 10),
        ("10 features of 50,000 categories, 200,000 rows", labels, "categorical", labels["c0"] % 3 - 1),
    ]:
        spec, model = scratch / "spec.toml", scratch / "m.json"
        spec.write_text('target = "y"\n[features]\n' + "".join(f'{column} = "{shape}"\n' for column in frame))
        data = write(frame.assign(y=signal + random.logistic(size=len(frame)) > 0), scratch / "in.csv")
        fit = measure("fit", data, "--spec", spec, "-o", model)
        yield [name, *cells(fit), *cells(measure("predict", model, data, "--no-bounds", "-o", scratch / "out.csv"))]


def main() -> None:
    dataset = common.Dataset.load(common.parser(__doc__).parse_args().data, "gmsc")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        header = ["Read and written as", "Rows", "Peak MB", "Without bounds, s"]
        common.print_table("Scoring, with both bounds and a decision", header, scoring(dataset, scratch))
        header = ["Rows", "Seconds", "Peak MB", "Times the line above"]
        common.print_table("Fitting", header, fitting(dataset, scratch))
        header = ["Table", "Fit, s", "Fit, MB", "Score without bounds, s", "Score, MB"]
        common.print_table("At the limits", header, at_the_limits(scratch))


if __name__ == "__main__":
    main()
