"""TextAttack's BERT-Attack, including its padding, for `interfaces.py --recipe`.

Only its sentence encoder, which needs TensorFlow Hub, is replaced.
"""

from unittest.mock import patch

from textattack_dala.plugin.baselines.substitutes import MiniLMEncoder

# isort: split
from textattack.attack_recipes import bert_attack_li_2020


def attack(model_wrapper):
    """The name that `textattack attack --attack-from-file` loads by default."""
    with patch.object(bert_attack_li_2020, "UniversalSentenceEncoder", MiniLMEncoder):
        return bert_attack_li_2020.BERTAttackLi2020.build(model_wrapper)
