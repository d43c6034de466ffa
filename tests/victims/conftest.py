from stubs import fast_runs  # noqa: F401
