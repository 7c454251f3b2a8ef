"""Printed results read back, and no text gives anything but a result or the calculator's error."""

import random

import astropy.units as u
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arrayviz as av
from arrayviz.units.calculator import Answer, Calculator, CalculatorError
from arrayviz.units.vocabulary.names import unit_names

words = str.split
COLLIDING = words("""
    m s h g G R e k_B c M_sun Mpc ms min in % °C a d t kB K rad Hz mph ft C
""")
NAMES = sorted(unit_names())


def random_line(rng):
    def quantity():
        names = [rng.choice(rng.choice((COLLIDING, NAMES))) for _ in range(rng.randint(1, 3))]
        powers = [rng.choice(["", "", "", "^2", "^-1", "^-2", "^(1/2)"]) for _ in names]
        number = rng.choice([rng.randint(1, 99), rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)])
        return f"{number} " + rng.choice(" /").join(map(str.__add__, names, powers))

    line = rng.choice(["{}", "({}) * ({})", "({}) / ({})", "{} to si", "{} to cgs"])
    return line.format(quantity(), quantity())


@pytest.mark.parametrize("seed", range(4))
def test_a_printed_result_reads_back(seed):
    rng = random.Random(seed)
    outcomes = [Calculator().run(random_line(rng)).outcomes[0] for _ in range(400)]
    answers = [each for each in outcomes if isinstance(each, Answer)]
    assert len(answers) > 300
    for answer in answers:
        value = answer.value.to_astropy()
        for text in (answer.text, *answer.also):
            back = av.calculate(text).to_astropy()
            expected = value.to_value(back.unit, u.temperature() if text in answer.also else [])
            assert back.value == pytest.approx(expected, rel=1e-5, abs=0), (answer.reading, text)


def test_every_unit_of_astropy_prints_so_that_it_reads_back():
    units = {each for each in vars(u).values() if isinstance(each, u.NamedUnit)}
    for unit in units:
        text = Calculator({"q": 2 * unit}).run("q").outcomes[0].text
        assert av.calculate(text).to_value(unit) == pytest.approx(2), text


def assert_result_or_own_error(text):
    namespace = {"x": np.arange(3.0) * u.m, "t": 2 * u.s, "n": np.arange(4), "f": print}
    try:
        value = av.calculate(text, dict(namespace))
    except CalculatorError as error:
        assert error.cause in str(error) or not error.cause.isprintable()
    else:
        assert isinstance(value, av.Quantity) or np.asarray(value).dtype == bool
    assert Calculator(namespace).run(text)._repr_html_()


PIECES = words("""
    1 2 0 3.5 1e300 -1 ½ ² ⁻¹ 10 000 m s km h G e in to per x t n f °C °F ° ' " % mag dB AB si
    cgs dms ( ( ) ) [ ] , : ; = == < & + - - * / / // ^ ** × · . ... @ √ sqrt( mean( max( round(
    log( mag( linspace( where( axis= with spectral square cubed ans inf nan pi c M_sun u. const.
    None mod kilo million and a min d m2 h30m --steps # Hz rad eV
""")


@pytest.mark.parametrize("seed", range(4))
def test_random_words(seed):
    rng = random.Random(seed)
    for _ in range(1000):
        picked = rng.choices(PIECES, k=rng.randint(1, 7))
        assert_result_or_own_error("".join(word + rng.choice(["", " ", " "]) for word in picked))


@settings(max_examples=300)
@given(st.text(max_size=30))
def test_random_characters(text):
    assert_result_or_own_error(text)
