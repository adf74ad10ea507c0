"""Makes text from outside safe to print and to store."""


def escaped(text: object) -> str:
    """Escapes all unprintable characters, since an override of the writing direction can also disguise a line."""
    if (plain := str(text)).isprintable():
        return plain
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in plain)
