"""Small files for the tests of reading, saving and predicting."""

from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline

from hpopt.data import preprocessing

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
PROTEINS = {
    "p1": ("kinase", "MKVLAAGIVGLLLAQWERTY"),
    "p2": ("kinase", "MSTNPKPQRKTKRNTNRRPQDVKFPGG"),
    "p3": ("lyase", "MDAMKRGLCCVLLLCGAVFVSPSQ"),
    "p4": ("lyase", "MSDIDRNQFLIDHEPYYRPVSNEV"),
}
LABELS = [label for label, _ in PROTEINS.values()]
SEQUENCES = [sequence for _, sequence in PROTEINS.values()]
FASTA = "".join(f">{name} label={y}\n{text}\n" for name, (y, text) in PROTEINS.items())
BARE_FASTA = "".join(f">{name}\n{text}\n" for name, (_, text) in PROTEINS.items())
CSV = """\
id,length,mass,colour,class
a,5.1,1234.5,red,café
b,-4.9,0.125,green,café
c,4.7,13.25,red,NA
d,4.6,2500.75,blue,NA
e,5,1.5,green,01
f,-5.4,17,blue,01
"""
CSV_X = [
    [5.1, 1234.5, 2],
    [-4.9, 0.125, 1],
    [4.7, 13.25, 2],
    [4.6, 2500.75, 0],
    [5, 1.5, 1],
    [-5.4, 17, 0],
]
CSV_Y = ["café", "café", "NA", "NA", "01", "01"]


def write_file(directory, content, name="data.csv"):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def fit_pipeline(data, *steps):
    named_steps = [(f"step{i}", step) for i, step in enumerate(steps)]
    return Pipeline(preprocessing(data) + named_steps).fit(data.X, data.y)


def assert_matches_csv(data):
    assert [name.lower() for name in data.feature_names] == ["length", "mass", "colour"]
    assert (data.ids, data.y.tolist(), data.X.tolist()) == (list("abcdef"), CSV_Y, CSV_X)


def write_columns(directory, columns, name="data.csv"):
    """Write a dict from column name to values as CSV."""
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return write_file(directory, "".join(",".join(map(str, row)) + "\n" for row in rows), name)


def make_peptides(count, length=9, seed=0):
    residues = np.random.default_rng(seed).choice(list("ACDEFGHIKLMNPQRSTVWY"), (count, length))
    return ["".join(row) for row in residues]


def add_column(name, cells):
    rows = zip(CSV.splitlines(), [name, *cells], strict=True)
    return "".join(f"{row},{cell}\n" for row, cell in rows)
