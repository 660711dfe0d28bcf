"""Alignment, `best-hit` and feature sets in experiments."""

from pathlib import Path

import numpy as np
import pytest

from hpopt import BestHitClassifier, HpoptError, load_model
from hpopt.automl.inputs import ModelInputs
from hpopt.data import load_dataset
from hpopt.experiment import dataset_runner
from hpopt.proteins.alignment_model import AlignmentFeatures
from support.experiments import (
    RUN_DIRECTORY,
    TWO_FOLDS,
    read_results,
    read_summary,
    read_table,
    run_command,
    run_yaml,
)
from support.sequences import make_mutant, make_protein, make_superfamilies

pytestmark = pytest.mark.usefixtures("working_directory")

SMALL_BUDGET = TWO_FOLDS + "budget: {evaluations: 6}\n"


def write_fasta(path, sequences, labels):
    records = enumerate(zip(sequences, labels, strict=True))
    Path(path).write_text("".join(f">s{i} label={label}\n{text}\n" for i, (text, label) in records))


@pytest.fixture
def superfamilies(working_directory):
    sequences, classes, _ = make_superfamilies(np.random.default_rng(0))
    labels = np.array(["a", "b", "c"])[classes]
    write_fasta("proteins.fasta", sequences, labels)
    return sequences, labels


@pytest.mark.parametrize(
    ("features", "model"),
    [("null", "auto"), ("null", "best-hit"), ("alignment", "svm"), ("[ngram, alignment]", "elm")],
)
def test_saved_model_aligns_new_sequences(superfamilies, features, model):
    sequences, labels = superfamilies
    run_yaml(
        f"data: {{train: proteins.fasta, features: {features}}}\nmodels: {model}\n{SMALL_BUDGET}"
    )
    rng = np.random.default_rng(1)
    mutants = [make_mutant(rng, sequence, 0.7) for sequence in sequences[::5]]
    assert load_model(RUN_DIRECTORY).predict(mutants).tolist() == labels[::5].tolist()


def test_best_hit_baseline_matches_classifier(superfamilies):
    sequences, labels = superfamilies
    rng = np.random.default_rng(1)
    queries = [make_mutant(rng, sequence, 0.3) for sequence in sequences]
    write_fasta("test.fasta", queries, labels)
    run_yaml(f"data: {{train: proteins.fasta, test: test.fasta}}\nmodels: svm\n{SMALL_BUDGET}")
    (baseline,) = (b for b in read_summary()["baselines"] if b["method"] == "best-hit")
    expected = BestHitClassifier().fit(sequences, labels).score(queries, labels)
    assert baseline["heldout_score"] == pytest.approx(expected)


def test_alignment_features_are_fitted_once_per_fold(superfamilies, monkeypatch):
    sample_counts = []
    fit_transform = AlignmentFeatures.fit_transform

    def record_fit(self, X, y):
        sample_counts.append(len(X))
        return fit_transform(self, X, y)

    monkeypatch.setattr(AlignmentFeatures, "fit_transform", record_fit)
    data = "data: {train: proteins.fasta, features: [ngram, alignment]}\n"
    experiment = f"{data}models: [svm, elm]\ntuners: [ga, pso]\n{SMALL_BUDGET}"
    run_yaml(experiment)
    # The warm-up fit has one sample per class.
    assert sum(count > 3 for count in sample_counts) == 3 * (2 + 1)
    monkeypatch.setattr(dataset_runner, "_ALIGNMENT_CACHE_BYTES", 0)
    run_yaml(experiment, "--out", "uncached")
    assert read_results() == read_results("uncached")


def test_named_model_keeps_56_features(superfamilies):
    run_yaml(f"data: proteins.fasta\nmodels: svm\n{SMALL_BUDGET}")
    assert load_model(RUN_DIRECTORY).features(superfamilies[0]).shape == (60, 56)


def test_alignment_scores_at_chance_on_random_family_labels():
    rng = np.random.default_rng(0)
    parents = [make_protein(rng, 60) for _ in range(80)]
    sequences = [make_mutant(rng, parent, 0.9) for parent in parents for _ in range(2)]
    write_fasta("proteins.fasta", sequences, np.repeat(rng.permutation(["a", "b"] * 40), 2))
    data = "data: {train: proteins.fasta, features: [ngram, alignment]}\n"
    run_yaml(f"{data}models: [auto, svm, best-hit]\n{SMALL_BUDGET}")
    scores = [result["heldout_score"] for result in read_results()]
    assert scores == pytest.approx([0.5] * 3, abs=3 * 0.5 / np.sqrt(80))


def test_each_compares_feature_sets_as_separate_runs_would(superfamilies):
    for name, features in {"both": "{each: [ngram, composition]}", "one": "composition"}.items():
        data = f"data: {{train: proteins.fasta, features: {features}}}\n"
        run_yaml(f"{data}models: svm\n{SMALL_BUDGET}", name=name)
    results = {result["model"]: result for result in read_results("results/both")}
    assert list(results) == ["svm (features=ngram)", "svm (features=composition)"]
    (expected,) = read_results("results/one")
    for key in ("heldout_score", "tuning_score", "best_params"):
        assert results["svm (features=composition)"][key] == expected[key]
    (chosen,) = (name for name, result in results.items() if result["chosen"])
    assert chosen == f"svm (features={load_model('results/both').schema.features})"


def test_select_descriptors_drops_unused_descriptors(superfamilies):
    inputs = ModelInputs(load_dataset("proteins.fasta"), ["ngram", "physicochemical"], True)
    dataset, columns = inputs.select_descriptors([60])
    assert columns == [0, *range(57, 252)]
    assert np.array_equal(dataset.X, load_dataset("proteins.fasta", features="physicochemical").X)
    assert np.array_equal(dataset.schema.descriptors.transform(dataset.sequences), dataset.X)


def test_auto_rejects_resume_with_other_features(superfamilies):
    run_yaml(f"data: proteins.fasta\n{SMALL_BUDGET}")
    assert (
        "already finished"
        in run_command("run", RUN_DIRECTORY / "experiment.yaml", "--out", RUN_DIRECTORY).output
    )
    result = run_yaml(f"data: {{train: proteins.fasta, features: ngram}}\n{SMALL_BUDGET}")
    assert "models.auto.features" in result.output


def test_predict_flags_unrelated_proteins_as_novel(superfamilies):
    sequences, _ = superfamilies
    rng = np.random.default_rng(1)
    run_yaml(f"data: proteins.fasta\n{SMALL_BUDGET}")
    queries = [make_mutant(rng, sequences[0], 0.8), make_protein(rng, 400)]
    write_fasta("new.fasta", queries, "aa")
    result = run_command("predict", RUN_DIRECTORY, "new.fasta", "--out", "new.csv")
    assert [row["is_novel"] for row in read_table("new.csv")] == ["false", "true"]
    assert "Novel: 1 of 2 records." in result.output
    with pytest.raises(HpoptError, match="requires the sequences"):
        (model := load_model(RUN_DIRECTORY)).predict(np.zeros((1, len(model.schema.feature_names))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: rows.csv\nmodels: best-hit", "best-hit requires one protein sequence per row"),
        ("data: {train: rows.csv, features: alignment}", "alignment requires one protein sequence"),
        ("data: {train: proteins.fasta, features: alignmnet}", "'alignment'"),
        ("data: {train: proteins.fasta, features: {each: ngram}}", "like {each: ["),
        ("data: {train: proteins.fasta, features: {each: [ngram, ngram]}}", "listed twice"),
        ("data: {train: proteins.fasta, features: alignment}\nselect_features: true", "combined"),
    ],
)
def test_run_rejects_invalid_features(superfamilies, text, message):
    result = run_yaml(text)
    assert result.exit_code != 0
    assert message in result.output
