from support.experiments import working_directory  # noqa: F401
