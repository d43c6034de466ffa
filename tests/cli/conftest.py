from report_stubs import stubbed_charts  # noqa: F401
