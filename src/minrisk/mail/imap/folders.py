"""Tell which of an account's folders is for junk, and which ones hold wanted mail."""

from typing import NamedTuple

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal

INBOX = "INBOX"

# Mail programs often make a bin or a junk folder of their own, which has no special-use flag.
_BIN_NAMES = {
    *("trash", "bin", "deleted", "deleted items", "deleted messages"),
    *("papierkorb", "gelöschte elemente", "gelöschte objekte", "prullenbak", "verwijderde items"),
    *("corbeille", "éléments supprimés", "cestino", "posta eliminata", "papelera", "lixeira"),
    *("elementos eliminados", "itens excluídos", "kosz", "корзина", "ゴミ箱", "已删除"),
}
_JUNK_NAMES = {"junk", "spam", "junk e-mail", "junk email", "junk mail", "bulk", "bulk mail"}
# These folders cannot be opened, or they only show the mail of others.
_NO_PLACE_FLAGS = {"\\noselect", "\\nonexistent", "\\all", "\\flagged", "\\important"}


class Folder(NamedTuple):
    """A folder's name, the names of its parents and itself, and its flags in lower case."""

    name: str
    path: tuple[str, ...]
    flags: frozenset[str]


class Layout(NamedTuple):
    """The junk folder, and the other folders in which a mail rescued from junk counts as ham."""

    junk: str
    wanted: list[str]


def find_layout(folders: list[Folder], *, junk: str | None, trash: str | None) -> Layout:
    """Return the folders' roles. `junk` and `trash` are the names that the user gave, if any."""
    names = [folder.name for folder in folders]
    if junk is None:
        flagged = [folder.name for folder in folders if "\\junk" in folder.flags]
        if len(flagged) != 1:
            raise refusal(
                "The server marks {count} folders as junk. Give {--junk} to name one. {hint}",
                count=len(flagged) or "no",
                hint=suggest("Junk", names),
            )
        junk = flagged[0]
    bins = [
        folder.name
        for folder in folders
        if folder.name == trash or "\\trash" in folder.flags or _is_named(folder, _BIN_NAMES)
    ]
    if junk.upper() == INBOX or junk in bins:
        raise refusal(
            "{junk!r} holds good mail too. Give {--junk} to name another folder.", junk=junk
        )
    for name in junk, trash:
        if name is not None and name not in names:
            raise MinriskError(f"The account has no folder {quote(name)}. {suggest(name, names)}")
    if not bins:
        # Any folder may be the bin, and deleted spam must not be learnt as ham.
        return Layout(junk, wanted=[])

    unwanted = [
        folder.path
        for folder in folders
        if folder.name in (junk, *bins)
        or "\\junk" in folder.flags
        or _is_named(folder, _JUNK_NAMES)
    ]
    wanted = [
        folder.name
        for folder in folders
        if folder.name.upper() != INBOX
        and not folder.flags & _NO_PLACE_FLAGS
        and not any(folder.path[: len(path)] == path for path in unwanted)
    ]
    return Layout(junk, wanted)


def _is_named(folder: Folder, names: set[str]) -> bool:
    return folder.path[-1].casefold() in names
