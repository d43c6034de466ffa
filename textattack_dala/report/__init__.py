"""Human-readable output: summaries as text, Markdown, JUnit XML and report.html."""
