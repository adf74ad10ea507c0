import pytest

from queueing.model.errors import Invalid
from queueing.model.quantity import MAX_UNITS, to_quantity, to_units


@pytest.mark.parametrize(
    ("resource", "written", "units", "canonical"),
    [
        ("cpu", 1, 1000, "1"),
        ("cpu", "2.5", 2500, "2500m"),
        ("cpu", 0.1, 100, "100m"),
        ("cpu", 4.35, 4350, "4350m"),
        ("cpu", ".5", 500, "500m"),
        ("cpu", "+1.", 1000, "1"),
        ("cpu", "1e3", 10**6, "1000"),
        ("cpu", "1E-3", 1, "1m"),
        ("cpu", "1n", 1, "1m"),
        ("cpu", "1001u", 2, "2m"),
        ("cpu", "1.0000000000000000001", 1001, "1001m"),
        ("cpu", "0", 0, "0"),
        ("memory", "0Gi", 0, "0"),
        ("memory", "16384Mi", 16 * 2**30, "16Gi"),
        ("memory", "1.5Gi", 3 * 2**29, "1536Mi"),
        ("memory", "16G", 16 * 10**9, "16G"),
        ("memory", "1E", 10**18, "1E"),
        ("memory", "100m", 1, "1"),
        ("memory", str(MAX_UNITS), MAX_UNITS, str(MAX_UNITS)),
        ("hugepages-2Mi", "4Ki", 4096, "4Ki"),
        ("example.com/gpu", "0.5", 1, "1"),
        ("example.com/gpu", 1024, 1024, "1024"),
        ("example.com/vram", "80Gi", 80 * 2**30, "80Gi"),
    ],
)
def test_a_quantity_is_exact_and_rounds_up(resource, written, units, canonical):
    assert to_units(resource, written) == units
    assert to_quantity(resource, units) == canonical


@pytest.mark.parametrize(
    ("written", "remedy"),
    [
        ("16GB", "write 16Gi (powers of 1024) or 16G (powers of 1000)"),
        ("16GiB", "write 16Gi"),
        ("16K", "16k"),
        ("500 m", "write 500m"),
        ("1,5", "write 1.5"),
        ("1,500", "write 1.500 or 1500"),
        ("1_000", "write 1000"),
        ("010", "octal"),
        ("-1", "negative"),
        (-0.5, "negative"),
        ("8Ei", "64 bits"),
        ("1e999999999999", "exponent"),
        ("1e-999999999999", "exponent"),
        ("1" * 65, "too long"),
        pytest.param(10**5000, "too long", id="huge"),
        *((each, "such as 2") for each in ("", "1:30", "0x10", "1e3Ki", "\u0661", float("nan"), float("inf"), True)),
    ],
)
def test_what_is_not_a_quantity_gets_a_remedy(written, remedy):
    with pytest.raises(Invalid) as caught:
        to_units("memory", written)
    assert remedy in caught.value.detail


def test_cpu_overflows_in_thousandths():
    assert to_units("memory", "10P") == 10**16
    with pytest.raises(Invalid, match="64 bits"):
        to_units("cpu", "10P")
