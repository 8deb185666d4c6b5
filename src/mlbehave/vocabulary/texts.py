"""The words for changes to a text. The sentences that use them are in `steps/texts.py`."""

from mlbehave.grammar.lattice import synonyms
from mlbehave.grammar.templates import also, choices, phrase, same

synonyms({
    "typo": "(spelling|typing) (mistake|error)|misspelling|(misspelled|misspelt) word",
    "upper case": "uppercase|[all] (caps|capitals|capital letters)|(all|block) (upper case|uppercase|capitals)",
    "lower case": "lowercase|[all] small letters|all (lower case|lowercase)",
    "title case": "titlecase",
    "added": "inserted|introduced|put|placed|attached",
    "add": "insert|introduce|put|place|attach",
    "at end of": "(to|at|on|onto|in) [the] end of|after",
    "at start of": "(to|at|on|onto|in) [the] (start|beginning|front) of|in front of|before",
    "punctuation": "punctuation marks",
    "accents": "diacritics|accent marks",
    "emoji": "emojis|smiley",
    "spaces": "whitespace|white space",
    "line break": "newline|new line",
    "gendered words": "gender [words|terms]|gendered terms",
})  # fmt: skip

choices("both_ways", {"both ways": True})
choices("letter_case", {f"{case} case": case for case in ("upper", "lower", "title")})
also("in_letter_case", "[all|entirely] (in|to|into) {letter_case} [letters] [only]", same)
choices("cased", {"(uppercased|upper cased)": "upper", "(lowercased|lower cased)": "lower"}, also)
choices("added", ["appended", "prepended"])
choices("kind_of_word", ["names", "places", "numbers", "gendered words"])
choices("kind_of_word", {"(people's|person|customer) names": "names", "(place names|locations)": "places"}, also)
choices("text_part", ["punctuation", "accents", "numbers", "emoji", "spaces", "line breaks"])
choices("text_part", {"digits": "numbers"}, also)
choices("contracted", {"words contracted": True})
choices("white_space", {"spaces": " ", "line breaks": "\n", "tabs": "\t"})
choices("text_end", {"first": 1, "last": -1})
choices("text_unit", ["words", "characters"])
choices("text_unit", {"chars": "characters"}, also)
phrase("copies", "{count} times", same)

# What is added to a text, and where.

also("addition", "[text|word|phrase|sentence|greeting|signature] {content}", same)
choices("addition", {
    "emoji": "🙂", "exclamation (mark|point)": "!", "question mark": "?", "full stop": ".",
}, also)  # fmt: skip
# White space could be added anywhere, so it needs its place said.
also("placed_addition", "{addition}", same)
also("placed_addition", "[extra] {white_space}", same)
choices("added_at", {"at end of": "appended", "at start of": "prepended"}, also)
choices(
    "added_at_the", {"(at|to) the end": "appended", "((at|to) the (start|beginning|front)|in front)": "prepended"}, also
)
choices("affixed", {"(appended|suffixed)": "appended", "(prepended|prefixed)": "prepended"}, also)
choices("prefixed", {"(prepend|prepended)": "prepended"}, also)
choices("outer", {"trailing": "appended", "leading": "prepended"}, also)
choices("to_affix", {"append": "appended", "(prepend|prefix)": "prepended"}, also)
choices("affixed_with", {
    "(ends (with|in)|is (followed by|(suffixed|appended) with))": "appended",
    "(starts with|opens with|is (preceded by|(prefixed|prepended) (with|by)))": "prepended",
}, also)  # fmt: skip
