"""What a column's name suggests about its role. Statistics alone cannot tell a shop from a user."""

import re

from minrisk.data.reading.column_kinds import is_named_id

# Each word for an entity, and how a sentence calls several of them.
_ENTITIES = {
    "account": "accounts",
    "acct": "accounts",
    "applicant": "applicants",
    "borrower": "borrowers",
    "client": "clients",
    "cust": "customers",
    "customer": "customers",
    "device": "devices",
    "donor": "donors",
    "employee": "employees",
    "entity": "entities",
    "household": "households",
    "kunde": "customers",
    "kunden": "customers",
    "machine": "machines",
    "member": "members",
    "participant": "participants",
    "patient": "patients",
    "person": "people",
    "player": "players",
    "respondent": "respondents",
    "speaker": "speakers",
    "student": "students",
    "subject": "subjects",
    "subscriber": "subscribers",
    "user": "users",
    "visitor": "visitors",
}
# A whole name that is such a word, perhaps with a word for an ID after it.
_ENTITY = re.compile(
    rf"({'|'.join(_ENTITIES)}) ?(id|no|nr|nbr|num|number|nummer|code|key|ref|uuid|hash|name|email)?"
)
# A whole name for people's names or addresses.
_PERSONAL = re.compile(r"(?:full |sur|last )?name|e ?mail(?: address)?|who")
# Words for things that many unrelated rows share, and that new rows will share too.
_CATEGORY = re.compile(
    r"\b(?:zip|zipcode|postcode|postal|plz|city|town|country|state|region|county|district|area|"
    r"neighbou?rhood|location|place|station|airport|origin|dest|destination|route|flight|product|"
    r"sku|item|brand|make|model|category|cat|type|level|store|shop|branch|merchant|vendor|supplier|"
    r"agent|company|department|dept|job|title|occupation|industry|role|resource|channel|campaign|"
    r"diagnosis|icd|mcc|code)s?\b"
)
# Each word for a number that counts time, and how far it counts if it starts again each year.
_CYCLES = {"quarter": 4, "month": 12, "period": 13, "week": 53, "day": 366}
_CYCLES |= dict.fromkeys(("year", "time step", "yyyymm"), 0)
# The name of a date that may be written as a number, such as 20240131, but not of a time to a date.
_STAMP = re.compile(r"(?!.*\b(?:to|since|until)\b)(?:.* )?(?:date|timestamp)")
# Words for a date of birth, and for other dates that describe a case and do not order the rows.
_BIRTH = re.compile(r"birth|\bdob\b|\bborn\b|geburt")
_ATTRIBUTE_DATE = re.compile(
    r"\b(?:sign ?up|join|regist|enrol|hire|since|start|open|first|last|prev|expir|due|end|built)"
)


def _words(name: str) -> str:
    """Return the name as lower-case words, so that `CustomerID` is "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))


def entities_named(name: str) -> str | None:
    """Return what the column identifies, if its name says so.

    >>> entities_named("CustomerID"), entities_named("customer_age")
    ('customers', None)
    """
    found = _ENTITY.fullmatch(_words(name))
    return _ENTITIES[found[1]] if found else None


def says_identifier(name: str) -> bool:
    """Return whether the name says that the values are IDs or people's names."""
    found = _ENTITY.fullmatch(_words(name))
    return bool(found and found[2]) or is_named_id(name) or bool(_PERSONAL.fullmatch(_words(name)))


def says_category(name: str) -> bool:
    """Return whether the name is that of something that new rows will share, such as a city."""
    return bool(_CATEGORY.search(_words(name)))


def cycle_of(name: str) -> int | None:
    """Return how far a number that counts time runs in a year, or 0 if it never starts again.

    >>> cycle_of("Month"), cycle_of("year"), cycle_of("model_year")
    (12, 0, None)
    """
    words = _words(name)
    if _STAMP.fullmatch(words):  # a small number in such a column is a day or a month of the year
        return _CYCLES["day"]
    return _CYCLES.get(words)


def says_birth(name: str) -> bool:
    """Return whether the name is that of a date of birth, which never orders the rows."""
    return bool(_BIRTH.search(_words(name)))


def says_attribute_date(name: str) -> bool:
    """Return whether the date describes the case, as a sign-up does, and may bear on its label."""
    return bool(_ATTRIBUTE_DATE.search(_words(name)))
