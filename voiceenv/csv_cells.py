"""Keeps text in a CSV file from being run as a formula when a spreadsheet opens the file."""

# Some spreadsheets accept the full-width signs too.
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def guard_formula(text: str) -> str:
    """Put an apostrophe before text that starts like a formula. Write numbers as they are, without this guard."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
