"""One module for each perturbation. The registry imports them all, also for `dala --help`."""
