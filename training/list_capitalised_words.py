"""Write `edits/capitalised_words.txt`: dictionary words that are often written with a capital.

    python training/list_capitalised_words.py > textattack_dala/edits/capitalised_words.txt

GPT-2's token IDs follow frequency, and " Ford" comes long before " ford". Storing the ratio of the
two IDs lets name detection run with no tokenizer and no download.
"""

import math

from transformers import AutoTokenizer

from textattack_dala.edits.names import WEAK_NAME_ODDS, is_dictionary_word

SPACE = "\u0120"


def main() -> None:
    ranks = AutoTokenizer.from_pretrained("distilbert/distilgpt2").get_vocab()
    print("# Word, and the ratio of its capitalised to its lower-case token ID in GPT-2's")
    print("# vocabulary (Radford et al. 2019, MIT). Written by training/list_capitalised_words.py.")
    for token, rank in sorted(ranks.items()):
        word = token.removeprefix(SPACE).lower()
        if token == SPACE + word.capitalize() and word.isalpha() and is_dictionary_word(word):
            ratio = rank / ranks.get(SPACE + word, len(ranks))
            if ratio < WEAK_NAME_ODDS:
                print(word, math.floor(100 * ratio) / 100)


if __name__ == "__main__":
    main()
