"""How many small tables each library for detecting encodings reads rightly.

Run `python -m benchmarks.text_encodings` after `pip install charset-normalizer chardetng-py`.
The tables are generated from model-written lists of names and words. A table counts as right if
the text comes back exactly.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator

import chardet
import chardetng_py
import charset_normalizer

from minrisk.data.reading.formats.source import detect_encoding

WORDS = {
    "de": "Müller,Köln,Straße,Schäfer,München,Bonn,gekündigt,Weber,Größe,Düsseldorf,aktiv,Jürgen",
    "fr": "Hélène,Besançon,résilié,Paris,François,Orléans,août,Lyon,marié,Nîmes,employé,Noël",
    "es": "Muñoz,Málaga,sí,García,Madrid,São Paulo,não,José,Córdoba,crédito,João,Porto",
    "sv": "Malmö,Åberg,Göteborg,Søren,Århus,Oslo,Västerås,Tromsø,Lund,Jyväskylä,Bjørn,nej",
    "en": "£12.50,€30,Café,21°C,O\u2019Brien,north,“good”,5 µg,London,retail,m²,A \u2013 B",
    "pl": "Łódź,Kraków,Wiśniewski,Gdańsk,Nowak,mężczyzna,Poznań,Wrocław,Dąbrowski,tak,żonaty,Śląsk",
    "cs": "Dvořák,Plzeň,Praha,žena,Černý,muž,Brno,Novák,Győr,Budějovice,Košice,zrušeno",
    "ru": "Москва,Иванов,да,нет,Казань,женский,Петрова,Самара,кредит,Київ,отказ,Сергей",
    "ja": "東京,大阪,佐藤,はい,いいえ,男性,女性,解約,タナカ,北海道,会社員,プラン",
    "zh": "北京,上海,张伟,是,否,男,女,已婚,广东省,客户,流失,本科",
}
WESTERN = ("de", "fr", "es", "sv", "en")
LANGUAGES = {
    "utf-8": tuple(WORDS),
    "utf-8-sig": tuple(WORDS),
    "utf-16": tuple(WORDS),
    "utf-16-le": tuple(WORDS),
    "cp1252": WESTERN,
    "cp1250": ("pl", "cs"),
    "cp1251": ("ru",),
    "shift_jis": ("ja",),
    "gbk": ("zh",),
}
TABLES = 200


def tables(languages: tuple[str, ...]) -> Iterator[str]:
    """Yield tables of 3 to 200 rows, with one column of text that has 2 to 12 distinct values."""
    rng = random.Random(0)
    made = 0
    while made < TABLES:
        words = rng.sample(WORDS[rng.choice(languages)].split(","), rng.choice([2, 4, 8, 12]))
        rows = [["id", "age", "value", "amount"]]
        for number in range(rng.choice([3, 10, 40, 200])):
            amount = f"{rng.random() * 900:.2f}"
            rows.append([str(number), str(rng.randint(18, 90)), rng.choice(words), amount])
        separator = rng.choice(",;\t")
        text = "".join(separator.join(row) + "\r\n" for row in rows)
        if not text.isascii():
            made += 1
            yield text


def by_charset_normalizer(data: bytes) -> str | None:
    best = charset_normalizer.from_bytes(data).best()
    return best.encoding if best else None


DETECTORS: dict[str, Callable[[bytes], str | None]] = {
    "charset-normalizer": by_charset_normalizer,
    "chardetng": lambda data: chardetng_py.detect(data, allow_utf8=True),
    "chardet": lambda data: chardet.detect(data)["encoding"],
    "minrisk": detect_encoding,
}


def reads_back(text: str, written: str, detect: Callable[[bytes], str | None]) -> bool:
    """Return whether the detected encoding gives the text that was written."""
    data = text.encode(written)
    try:
        return data.decode(detect(data) or "ascii").removeprefix("\ufeff") == text
    except (UnicodeError, LookupError):
        return False


def main() -> None:
    print(f"Right of {TABLES}".ljust(20), *(f"{name:>10}" for name in LANGUAGES))
    for library, detect in DETECTORS.items():
        right = Counter[str]()
        for written, languages in LANGUAGES.items():
            right[written] = sum(reads_back(text, written, detect) for text in tables(languages))
        print(library.ljust(20), *(f"{count:>10}" for count in right.values()))


if __name__ == "__main__":
    main()
