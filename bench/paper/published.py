"""Figures from "Towards Certainty: Exploiting Monotonicity with Fast Marching Methods to Reduce Predictive
Uncertainty" (anonymous authors). Shares are in per cent. Its life-science dataset is `happiness` here."""

DATASETS = ["gmsc", "compas", "law", "happiness", "mammography"]
EPSILON = 1e-3
THRESHOLDS = [0.5, 0.4, 0.3, 0.2, 0.1, 0.0]

# The undecided share of the unsure rows at each threshold, and then the mean iterations. Table 2:
MARCH = {
    "gmsc": [77.4, 64.5, 43.2, 15.7, 7.9, 1.0, 29],
    "compas": [97.7, 86.9, 80.1, 74.0, 72.5, 72.2, 4],
    "law": [78.9, 58.3, 39.0, 21.1, 14.2, 14.2, 343],
    "happiness": [75.0, 55.0, 30.0, 10.0, 0.0, 0.0, 9],
    "mammography": [77.8, 76.7, 76.4, 74.1, 71.7, 70.7, 12],
}
IPOPT = {
    "gmsc": [91.5, 84.4, 75.0, 55.0, 32.8, 12.1, 66],
    "compas": [98.9, 91.6, 87.3, 81.7, 79.7, 79.4, 36],
    "law": [80.0, 65.3, 50.9, 42.0, 34.0, 33.4, 50],
    "happiness": [100.0, 90.0, 70.0, 40.0, 30.0, 25.0, 10],
    "mammography": [78.1, 76.7, 76.4, 76.2, 74.6, 70.7, 20],
}
# Tables 3, 6 and 8, with the iterations at a threshold of 0.
PAIRS = {
    "gmsc": {
        "individual": [72.4, 58.8, 35.5, 11.8, 6.0, 3.6, 21],
        "weak": [71.9, 57.7, 33.7, 9.0, 4.6, 3.6, 27],
        "strong": [70.0, 54.6, 32.3, 8.8, 4.6, 3.6, 35],
    },
    "compas": {
        "individual": [73.0, 70.3, 70.3, 67.6, 67.6, 67.6, 8],
        "strong": [67.6, 64.9, 62.3, 62.3, 62.3, 62.3, 11],
    },
    "law": {
        "individual": [88.0, 88.0, 79.9, 62.2, 39.5, 38.7, 991],
        "weak": [87.4, 87.4, 73.9, 59.6, 38.9, 38.2, 1862],
    },
}
# Table 10.
OTHER_EPSILONS = {
    ("gmsc", 1e-4): [100.0, 99.8, 99.8, 99.5, 83.3, 7.2, 63],
    ("mammography", 1e-2): [94.4, 81.5, 77.8, 72.2, 63.0, 63.0, 9],
}

# Table 7.
AUC = dict(zip(DATASETS, [85, 72, 86, 68, 90], strict=True))
# Table 9: the unsure share of all rows, by ε.
UNSURE = {
    1e-2: dict(zip(DATASETS, [0.008, 0, 0, 0, 6.5], strict=True)),
    1e-3: dict(zip(DATASETS, [2.8, 10.4, 10.5, 14.0, 52.2], strict=True)),
    1e-4: dict(zip(DATASETS, [17.8, 95.8, 41.8, 100, 90.0], strict=True)),
}
