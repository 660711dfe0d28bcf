import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score, r2_score
from sklearn.svm import SVC, SVR

from hpopt import load_dataset
from hpopt.cli import main
from hpopt.prediction import save_model
from support.data_files import (
    BARE_FASTA,
    CASES,
    CSV,
    FASTA,
    fit_pipeline,
    write_columns,
    write_file,
)

COMMAND = [sys.executable, "-c", "from hpopt.cli import main; main()"]


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return list(csv.reader(io.StringIO(result.stdout))), result


def save_fitted_model(directory, source, **options):
    data = load_dataset(source, **options)
    pipeline = fit_pipeline(data, SVC(C=100, random_state=0))
    save_model(directory, pipeline, data)
    return data, pipeline


def test_predict_scores_bundled_dataset(tmp_path):
    enzymes = load_dataset("enzymes")
    records = zip(enzymes.ids, enzymes.y, enzymes.sequences[:200], strict=False)
    _, pipeline = save_fitted_model(
        tmp_path, write_file(tmp_path, "".join(f">{i} label={y}\n{s}\n" for i, y, s in records))
    )
    expected = pipeline.predict(enzymes.X)
    rows, result = run_command("predict", tmp_path, "enzymes")
    assert rows[0] == ["id", "prediction", "confidence", "is_novel"]
    assert rows[1:] == [[*pair, "", ""] for pair in zip(enzymes.ids, expected, strict=True)]
    assert f"({np.sum(expected == enzymes.y)} of 492 " in result.stderr
    assert f"F-measure {f1_score(enzymes.y, expected, average='macro'):.4f}" in result.stderr


def test_predict_rejects_probabilities_of_uncalibrated_model(tmp_path):
    save_fitted_model(tmp_path, path := write_file(tmp_path, FASTA))
    rows, result = run_command("predict", tmp_path, path, "--probabilities")
    assert (rows, result.exit_code) == ([], 1)
    assert "without a calibration" in result.stderr


def test_predict_takes_optional_labels_file(tmp_path):
    save_fitted_model(tmp_path, write_file(tmp_path, FASTA))
    bare = write_file(tmp_path, BARE_FASTA, "new.fasta")
    rows, result = run_command("predict", tmp_path, bare)
    assert (rows[1], result.stderr) == (["p1", "kinase", "", ""], "")
    labels = write_file(tmp_path, "id,label\np1,kinase\np3,kinase\n", "labels.csv")
    assert "(1 of 2 " in run_command("predict", tmp_path, bare, "--labels", labels)[1].stderr


def test_predict_derives_labels_as_in_training(tmp_path):
    by_ec = FASTA.replace("label=kinase", "EC=2.7.1.1").replace("label=lyase", "EC=4.1.1.1")
    save_fitted_model(tmp_path, path := write_file(tmp_path, by_ec), ec_level=1)
    assert "(4 of 4 " in run_command("predict", tmp_path, path)[1].stderr
    first, second = BARE_FASTA.split(">p3")
    files = [write_file(tmp_path, first, "a.fa"), write_file(tmp_path, ">p3" + second, "b.fa")]
    save_fitted_model(tmp_path, files)
    assert "(4 of 4 " in run_command("predict", tmp_path, *files)[1].stderr
    assert run_command("predict", tmp_path, write_file(tmp_path, first, "new.fa"))[1].stderr == ""


def test_predict_matches_columns_by_name(tmp_path):
    save_fitted_model(tmp_path, write_file(tmp_path, CSV.replace("class", "kind")), label="kind")
    new = write_file(
        tmp_path, "Kind,colour,mass,length,ID\n1,blue,17,-5.4,=A1\n,pink,,5,z\n", "new.csv"
    )
    rows, result = run_command("predict", tmp_path, new)
    assert (rows[1], len(rows)) == (["'=A1", "01", "", ""], 3)
    assert "(1 of 1 " in result.stderr
    assert "'pink'" in result.stderr


def test_predict_rejects_missing_columns(tmp_path):
    save_fitted_model(tmp_path, write_file(tmp_path, CSV))
    rows, result = run_command("predict", tmp_path, write_file(tmp_path, "mass\n1.5\n", "new.csv"))
    assert (rows, result.exit_code) == ([], 1)
    assert "lacks columns" in result.stderr


@pytest.fixture
def long_file(tmp_path):
    """A file of several blocks whose last line is invalid, beside a saved model."""
    save_fitted_model(tmp_path, write_file(tmp_path, CSV))
    content = "length,mass,colour\n" + "5,1.5,green\n" * 30_000 + "x,1,red\n"
    return write_file(tmp_path, content, "long.csv")


def test_predict_keeps_invalid_row_in_last_block(tmp_path, long_file):
    rows, result = run_command("predict", tmp_path, long_file)
    assert [row[0] for row in rows[1:]] == [str(n) for n in range(1, 30_002)]
    assert (rows[-1][1], result.exit_code) == ("", 0)
    assert "line 30002" in result.stderr


def test_predict_reports_progress_of_slow_input(tmp_path, long_file, monkeypatch):
    monkeypatch.setattr(sys.modules["hpopt.cli.predict"], "_PROGRESS_INTERVAL_SECONDS", 0)
    stderr = run_command("predict", tmp_path, long_file)[1].stderr
    assert stderr.count("Predicted ") > 1
    assert "Predicted 30,000 records." in stderr


def test_predict_writes_no_partial_output_file(tmp_path, long_file):
    long_file.write_text(long_file.read_text() + '"unclosed')
    run_command("predict", tmp_path, long_file, "--out", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_predict_exits_quietly_on_broken_pipe(tmp_path, long_file):
    command = [*COMMAND, "predict", tmp_path, long_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().rstrip() == b"id,prediction,confidence,is_novel"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


ARFF_HEADER = "@relation r\n@attribute a real\n@attribute class {x,y}\n@data\n"


@pytest.mark.parametrize(
    ("training", "valid", "invalid"),
    [
        (FASTA, ">a\nMKVLA\n", [">b\nM\n", ">c\n", ">d\nMK*VL\n", ">e\nXXXX\n", ">\nMKV\n"]),
        (FASTA, ">P1;a\nname\nMKVLA*\n", [">DL;b\nname\nACGT*\n", ">P1;c\nname\nMKV\n"]),
        (FASTA, "MKVLA\n", ["NA\n", "null\n", "K\n"]),
        ("1,2,x\n2,1,y\n", "1.5,2\n", ["1\n", "inf,1\n", "a,2\n", '"1,5",2\n']),
        ("1 1:1\n2 2:1\n", "1:1\n", ["1:x\n", "2:1 1:1\n", "1:inf\n"]),
        (ARFF_HEADER + "1,x\n2,y\n", "1,?\n", ["1\n", "1,z\n", "a,x\n"]),
    ],
    ids=["fasta", "pir", "list", "csv", "libsvm", "arff"],
)
def test_predict_leaves_unusable_records_empty(tmp_path, training, valid, invalid):
    options = {"label": 3} if training.startswith("1,") else {}
    save_fitted_model(tmp_path, write_file(tmp_path, training), **options)
    header = ARFF_HEADER if training.startswith("@") else ""
    path = write_file(tmp_path, header + valid + "".join(invalid) + valid * 20, "new")
    rows, result = run_command("predict", tmp_path, path)
    assert result.exit_code == 0
    assert [bool(row[1]) for row in rows[1:]] == [True] + [False] * len(invalid) + [True] * 20
    assert f"{len(invalid)} unusable records, starting with {rows[2][0]!r}" in result.stderr


@pytest.mark.parametrize(
    ("content", "message"), [(">a\nM\n", "one residue"), (">a\nATGGCGTACGTTAGC\n", "DNA")]
)
def test_predict_fails_if_no_record_is_usable(tmp_path, content, message):
    save_fitted_model(tmp_path, write_file(tmp_path, FASTA))
    _, result = run_command("predict", tmp_path, write_file(tmp_path, content, "new"))
    assert result.exit_code == 1
    assert message in result.stderr


def test_predict_scores_regression(tmp_path):
    feature, noise = np.random.default_rng(0).normal(size=(2, 40))
    path = write_columns(tmp_path, {"a": feature, "target": feature + noise})
    data = load_dataset(path)
    save_model(tmp_path, pipeline := fit_pipeline(data, SVR()), data)
    rows, result = run_command("predict", tmp_path, path)
    expected = pipeline.predict(data.X)
    np.testing.assert_allclose([float(row[1]) for row in rows[1:]], expected)
    assert f"R² {r2_score(data.y, expected):.4f}" in result.stderr


def test_predict_reads_peptide_list_without_header(tmp_path):
    save_fitted_model(tmp_path, write_file(tmp_path, FASTA))
    rows, _ = run_command("predict", tmp_path, CASES / "peptide_list.txt")
    assert [row[0] for row in rows[1:]] == list("12345")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["genes_in_rows.csv"], {"labels": CASES / "genes_in_rows_labels.csv"}),
        (["isolates.csv"], {"labels": CASES / "isolates_labels.csv"}),
        (["two_sequence_columns.csv"], {"label": "binder"}),
        (["positional_label.fasta"], {"label": "2"}),
        (["pos.train.fa", "neg.train.fa"], {}),
    ],
)
def test_predict_reads_file_as_in_training(tmp_path, names, options):
    paths = [CASES / name for name in names]
    data, pipeline = save_fitted_model(tmp_path, paths, **options)
    flags = ["--labels", options["labels"]] if "labels" in options else []
    rows, result = run_command("predict", tmp_path, *paths, *flags)
    expected = pipeline.predict(data.X)
    assert rows[1:] == [[*pair, "", ""] for pair in zip(data.ids, expected, strict=True)]
    assert f"({np.sum(expected == data.y)} of {len(expected)} " in result.stderr


@pytest.mark.parametrize("content", [FASTA, CSV])
def test_features_output_loads_as_same_dataset(tmp_path, content):
    data = load_dataset(path := write_file(tmp_path, content))
    run_command("features", path, "--out", tmp_path / "features.csv")
    again = load_dataset(tmp_path / "features.csv")
    assert (again.ids, again.feature_names) == (data.ids, data.feature_names)
    assert (again.X.tolist(), again.y.tolist()) == (data.X.tolist(), data.y.tolist())


def test_features_accepts_unlabeled_input_and_options(tmp_path):
    path = write_file(tmp_path, BARE_FASTA)
    assert run_command("features", path)[0][0][:2] == ["id", "a1_A"]
    for option in ("ngram, ngram: {n: 2}", "[ngram, {ngram: {n: 2}}]"):
        assert len(run_command("features", path, "--features", option)[0][0]) == 1 + 56 + 400
    one_column = write_file(tmp_path, "MKVLAAGIVGLLLAQ\nMSTNPKPQRKTKRNT\n")
    assert len(run_command("features", one_column)[0]) == 3
