from textattack_dala.cli import main

main()
