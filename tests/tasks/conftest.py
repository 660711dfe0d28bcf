from support.experiments import searched_problems, working_directory  # noqa: F401
