"""Words and symbols that only the calculator reads. Those of units are in `units.vocabulary`."""

from arrayviz.units.vocabulary import spellings

# What a symbol can also stand for. That reading counts only if the usual one does not work out.
SECOND_MEANINGS = spellings.table("""
    C: deg_C; F: deg_F; lb lbs pound pounds: lbf; oz ounce ounces: foz; kt: kilotonne
    gal: Gal; ′: ft; ″: inch; mb: mbarn; b: barn; h: hourangle; A: Angstrom
""")
# Symbols with two meanings, neither of them the usual one.
EITHER = {"'": ("arcmin", "ft"), '"': ("arcsec", "inch")}

NUMBER_WORDS = {
    "dozen": 12,
    "hundred": 1e2,
    "thousand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "trillion": 1e12,
}
# Before a thing that is counted, as in 7B parameters.
COUNT_LETTERS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9, "T": 1e12}

# What to write for names that are too uncertain to read.
HINTS = {
    **spellings.HINTS,
    "a.u.": "Write AU for astronomical units, or hartree or a0 for atomic ones.",
    **dict.fromkeys(("tempC", "tempF"), "Write 20 °C to °F."),
    "sigma": "Write sigma_sb or sigma_T, or define sigma.",
}
