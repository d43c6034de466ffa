"""`dala compare` and `dala replay`."""
