"""Time each feature against its peer. Rows give both times, their ratio and the target."""

import argparse
import pkgutil
from pathlib import Path

from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import hpopt
from benchmarks import datasets
from benchmarks.harness import Options

# Each value is the `module:function` of a function that takes `Options`.
BENCHMARKS = {
    "rbf": "svm:compare_rbf_grid",
    "balanced": "svm:compare_balanced_grid",
    "parity": "svm_parity:compare_on_generated_data",
    "svr": "svm:compare_svr_grid",
    "svm-cells": "svm_large:compare_grid_cells",
    "svm-shapes": "svm_large:compare_shapes",
    "growth": "svm:compare_sample_counts",
    "liquidsvm": "svm:compare_with_liquid_svm",
    "kernels": "svm:compare_other_kernels",
    "ga-pso": "svm:compare_paper_tuners",
    "genetic-opt": "svm:compare_with_genetic_opt",
    "cores": "svm:compare_core_counts",
    "elm": "elm:compare_with_grid_search",
    "elm-one-core": "elm:compare_on_one_core",
    "pinv": "elm:compare_with_pinv",
    "hpelm": "elm:compare_with_hpelm",
    "elm-memory": "elm:measure_memory",
    "sweeps": "sweeps:compare_with_grid_search",
    "generic": "generic:compare_with_grid_search",
    "pruning": "pruning:compare_with_optuna",
    "optuna": "tuners:compare_with_optuna",
    "random": "tuners:compare_with_random_search",
    "tables": "tuners_quality:compare_on_tables",
    "bbob": "tuners_quality:compare_on_bbob",
    "budgets": "tuners_quality:compare_across_budgets",
    "lightgbm-search": "tuners_quality:compare_on_boosting",
    "gp-cost": "tuners_quality:measure_gp_cost",
    "features": "tuners:compare_feature_selection",
    "maximize": "tuners:measure_overhead",
    "store": "scale:measure_store_overhead",
    "long": "scale:measure_long_searches",
    "commands": "commands:time_commands",
    "large-data": "large_data:compare_with_one_fit",
    "identical-tuners": "large_data:compare_identical_tuners",
    "alignment": "homology:compare_alignment_models",
    "hits": "homology:compare_with_opal",
    "proteins": "quality:compare_with_best_hit",
    "peptides": "quality:measure_peptides",
    "flaml": "quality:compare_with_flaml",
    "novelty": "quality:measure_novelty",
    "auto-time": "quality:compare_run_times",
    "reading": "reading:benchmark_sequences",
    "roles": "reading:benchmark_roles",
}
FASTA_BENCHMARKS = {
    "homology": "homology:compare_with_all_pairs",
    "large": "scale:compare_memory_limits",
}


def parse_arguments() -> tuple[list[str], Options]:
    """Return the names of the benchmarks to run, and their options."""
    all_names = list(BENCHMARKS | FASTA_BENCHMARKS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add_option = parser.add_argument
    add_option("names", nargs="*", choices=all_names, help="benchmarks to run; by default all")
    add_option("--jobs", type=int, default=2, help="cores, for hpopt and for the peers")
    add_option("--seeds", type=int, default=5, help="number of random seeds")
    add_option("--first-seed", type=int, default=0, help="the first random seed")
    add_option("--data", nargs="+", type=Path, default=[], help="data files or directories")
    add_option("--sets", nargs="+", help="names of the data sets to run; by default all")
    add_option("--cases", nargs="+", help="run the cases whose label contains any of these")
    add_option("--samples", type=int, help="subsample each data set to this many samples")
    add_option("--large", type=Path, help="a labeled FASTA file of 10,000 proteins or more")
    args = parser.parse_args()

    if FASTA_BENCHMARKS.keys() & args.names and not args.large:
        parser.error(f"{' and '.join(FASTA_BENCHMARKS)} need --large FILE")
    data_paths = []
    for path in args.data:
        if not path.exists():
            parser.error(f"--data: {path} does not exist")
        data_paths += sorted(path.iterdir()) if path.is_dir() else [path]
    dataset_names = [*map(datasets.get_dataset_name, data_paths)]
    dataset_names = dataset_names or [*datasets.ALL, *datasets.REGRESSION]
    for name in args.sets or []:
        if name not in dataset_names:
            parser.error(f"--sets: unknown name {name!r}. Choose from: {', '.join(dataset_names)}")
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    options = Options(args.jobs, seeds, data_paths, args.sets, args.cases, args.samples, args.large)
    return args.names or (all_names if args.large else list(BENCHMARKS)), options


def main() -> None:
    names, options = parse_arguments()
    # Load the compiled SVM solver and start joblib's workers before any timing.
    for search_class in (hpopt.SearchCV, GridSearchCV):
        search_class(SVC(), {"C": [1, 2]}, n_jobs=options.n_jobs).fit(*datasets.ALL["iris"]())
    for name in names:
        run_benchmark = pkgutil.resolve_name(f"benchmarks.{(BENCHMARKS | FASTA_BENCHMARKS)[name]}")
        print(f"\n## {name}: {run_benchmark.__doc__}\n", flush=True)
        with threadpool_limits(options.n_jobs):
            run_benchmark(options)


if __name__ == "__main__":
    main()
