"""Split text into words, in languages with and without spaces."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# `\w` leaves out vowel signs, which would cut Hebrew, Arabic and Indic words apart.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_SIGNS = "$£€¥%!?"
_ASCII_WORD = re.compile(rf"\w+|[{_SIGNS}]")
# Compiled on first use, since that takes milliseconds.
_WORD = rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{_MARKS}])+|[{_SIGNS}])"
# A word is cut off after this many characters.
LONGEST_WORD = 40


def split_words(text: str) -> list[str]:
    """Return the text's words in lower case, and its signs of currency and emphasis.

    A run in a script without spaces gives its overlapping pairs of characters.

    >>> split_words("WIN £500 now!")
    ['win', '£', '500', 'now', '!']
    >>> split_words("免费赠品")
    ['免费', '费赠', '赠品']
    """
    if text.isascii():
        return [word[:LONGEST_WORD] for word in _ASCII_WORD.findall(text.lower())]
    words: list[str] = []
    for run, word in re.findall(_WORD, unicodedata.normalize("NFKC", text).casefold()):
        if run:
            words += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        else:
            words.append(word[:LONGEST_WORD])
    return words
