"""textattack attack --dataset-from-file recipes/dataset.py^FILE ..."""

from textattack_dala.plugin.dataset import load_command_line_dataset


def __getattr__(name):
    """Load the file `name`: TextAttack reads the text after ^ as an attribute of this module."""
    if name.startswith("__"):
        raise AttributeError(name)
    return load_command_line_dataset(name)
