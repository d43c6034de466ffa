"""textattack attack --attack-from-file recipes/dala.py[^paper|^evade] ..."""

from textattack_dala.plugin.recipe_files import create_preset_recipe

attack = standard = create_preset_recipe("standard")
evade = create_preset_recipe("evade")
paper = create_preset_recipe("paper")
