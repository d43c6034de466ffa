"""The edit kinds and perturbations to train on."""

from collections.abc import Sequence

from textattack_dala.domain.errors import DalaError
from textattack_dala.pipeline.edit_selection import EditSelection


def select_training_kinds(
    selection: EditSelection, perturbation_names: Sequence[str] = ()
) -> tuple[str, ...]:
    """Return the names of the kinds that have a certificate, and `perturbation_names`.

    Any other kind needs a guard, and could train on a wrong label without one.
    """
    certificates = selection.certificates
    names = [*filter(certificates.has_certificate, selection.names), *perturbation_names]
    if not names:
        certified_names = filter(certificates.has_certificate, certificates.kinds)
        raise DalaError(f"To train on, --edits needs one of {', '.join(certified_names)}.")
    return tuple(dict.fromkeys(names))
