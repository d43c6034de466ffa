"""Retrain a victim on edited rows, beside a control that gets no edits."""
