"""textattack attack --attack-from-file recipes/baselines.py^NAME ...

The `stock_` recipes are unmodified, and require TensorFlow Hub and TextAttack's downloads.
"""

from textattack_dala.plugin.baselines.recipe_files import create_baseline_recipe

textfooler = create_baseline_recipe("textfooler")
textbugger = create_baseline_recipe("textbugger")
deepwordbug = create_baseline_recipe("deepwordbug")
bert_attack = create_baseline_recipe("bert_attack")
bert_attack_48 = create_baseline_recipe("bert_attack", bert_attack_candidates=48)
charmer = create_baseline_recipe("charmer")
charmer_fast = create_baseline_recipe("charmer_fast")
stock_textfooler = create_baseline_recipe("textfooler", stock=True)
stock_textbugger = create_baseline_recipe("textbugger", stock=True)
stock_bert_attack = create_baseline_recipe("bert_attack", stock=True)
