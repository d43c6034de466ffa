"""The stored outcome of a gate with named limits."""

from pydantic import BaseModel, computed_field


class LimitCheck(BaseModel):
    """The outcome of the limit on the metric `name`. `failure` is None if it passed."""

    name: str
    limit: float
    failure: str | None


class GatedResult(BaseModel):
    checks: list[LimitCheck] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate_failure(self) -> str | None:
        """The failure messages of all `checks`, or None if the gate passes."""
        return " ".join(check.failure for check in self.checks if check.failure) or None
