"""The search that both TextAttack and `dala attack` run. `row.search_row` is its entry point."""
