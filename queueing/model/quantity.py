"""Parses Kubernetes quantities exactly, counts them as integers, and writes them in one canonical form."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from queueing.model.errors import Invalid

MAX_UNITS = 2**63 - 1
# Both are checked before the number is built, so that no input can make it large.
_MAX_LENGTH = 64
_MAX_EXPONENT = 99

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
_FACTORS: dict[str, int | Fraction] = {
    "n": Fraction(1, 10**9),
    "u": Fraction(1, 10**6),
    "m": Fraction(1, 10**3),
    "": 1,
    **_DECIMAL,
    **_BINARY,
}
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_QUANTITY = re.compile(rf"({_NUMBER})(?:[eE]([+-]?[0-9]+)|({'|'.join(_FACTORS)}))")
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]+")
_EXAMPLES = "write a number with an optional suffix, such as 2, 500m, 1.5Gi or 1e3"


def to_units(resource: str, quantity: str | int | float) -> int:
    """Returns the amount that is accounted: thousandths for cpu, whole units otherwise, rounded up."""
    return _units(resource == "cpu", spelling(quantity))


@lru_cache(maxsize=4096)
def to_quantity(resource: str, units: int) -> str:
    """Returns the canonical spelling of an accounted amount."""
    if resource == "cpu":
        return f"{units}m" if units % 1000 else str(units // 1000)
    counts_bytes = resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")
    # 1024 GPUs are not "1Ki", but an unknown resource that comes in millions is probably bytes.
    if abs(units) < (1000 if counts_bytes else 10**6):
        return str(units)
    suffixed = [f"{units // size}{suffix}" for suffix, size in (_BINARY | _DECIMAL).items() if units % size == 0]
    return min([*suffixed, str(units)], key=len)


def spelling(quantity: object) -> str:
    """Returns a quantity as text. A float stands for the decimal that it prints as, so 0.1 is exactly a tenth."""
    if isinstance(quantity, str):
        return quantity
    if isinstance(quantity, bool) or not isinstance(quantity, int | float):
        raise Invalid(f"must be a quantity; {_EXAMPLES}")
    if isinstance(quantity, int) and abs(quantity) >= 10**_MAX_LENGTH:
        raise Invalid(f"is too long for a quantity; write at most {_MAX_LENGTH} characters")
    return str(quantity)


@lru_cache(maxsize=4096)
def exact(text: str) -> Fraction:
    """Returns the value of a quantity before rounding, for sums that are rounded once."""
    if len(text) > _MAX_LENGTH:
        raise Invalid(f"is too long for a quantity; write at most {_MAX_LENGTH} characters")
    text = text.strip()
    if not (match := _QUANTITY.fullmatch(text)):
        raise Invalid(f"{text!r} is not a quantity; {_remedy(text)}")
    if _LEADING_ZERO.fullmatch(text) and int(text):
        raise Invalid(f"{text!r} could be octal or decimal; write it without the leading zero")
    number, exponent, suffix = match.groups()
    if exponent and abs(int(exponent)) > _MAX_EXPONENT:
        raise Invalid(f"{text!r} has too large an exponent; keep it between -{_MAX_EXPONENT} and {_MAX_EXPONENT}")
    amount = Fraction(number) * (Fraction(10) ** int(exponent) if exponent else _FACTORS[suffix])
    if amount < 0:
        raise Invalid(f"{text!r} is negative; write a quantity of 0 or more")
    return amount


def round_up(resource: str, amount: Fraction) -> int:
    units = math.ceil(amount * 1000 if resource == "cpu" else amount)
    if units > MAX_UNITS:
        raise Invalid(f"is too large to account in 64 bits; write at most {to_quantity(resource, MAX_UNITS)}")
    return units


@lru_cache(maxsize=4096)
def _units(is_cpu: bool, text: str) -> int:
    return round_up("cpu" if is_cpu else "", exact(text))


def _remedy(text: str) -> str:
    if match := re.fullmatch(r"([0-9]+),([0-9]+)([A-Za-z]*)", text):
        whole, rest, suffix = match.groups()
        return f"write {whole}.{rest}{suffix}" + (f" or {whole}{rest}{suffix}" if len(rest) == 3 else "")
    if re.fullmatch(r"[0-9]{1,3}([_,' \u00a0\u202f][0-9]{3})+", text):
        return f"write {re.sub('[^0-9]', '', text)}"
    if match := re.fullmatch(rf"({_NUMBER})\s+({'|'.join(_FACTORS)})", text):
        return f"write {match[1]}{match[2]}, without the space"
    if match := re.fullmatch(rf"({_NUMBER})\s*([kmgtpe])(i?)b?", text, re.IGNORECASE | re.ASCII):
        number, letter, binary = match[1], match[2].upper(), match[3]
        if binary:
            return f"write {number}{letter}i"
        return f"write {number}{letter}i (powers of 1024) or {number}{letter.replace('K', 'k')} (powers of 1000)"
    return _EXAMPLES
