"""The versions that a kit or a run records."""

from importlib.metadata import distributions

PACKAGES = ("textattack-dala", "textattack", "transformers", "torch", "peft")


def get_package_versions() -> dict[str, str]:
    """Return the version of each of `PACKAGES` that is installed. TextAttack is optional."""
    return {
        name: distribution.version
        for name in PACKAGES
        if (distribution := next(iter(distributions(name=name)), None))
    }
