"""The stand-alone trainer. It is `dala fit` with the same options, and trains both adapters.

accelerate launch training/train_dala.py --config training/paper/sst2.toml --model M --train DATA
"""

import sys

from textattack_dala.cli import main

if __name__ == "__main__":
    main(["fit", *sys.argv[1:]], loss="both")
