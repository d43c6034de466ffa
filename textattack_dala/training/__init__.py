"""Everything that `dala fit` trains. Nothing here imports TextAttack."""
