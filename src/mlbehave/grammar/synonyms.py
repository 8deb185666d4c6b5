"""Other words for the same thing. Each entry works wherever its standard words do.

A word belongs here only if it has one meaning in any sentence that the standard words fit. Singular and plural are one
word already, and so are `rise` and `rises`. The words for metrics and for changes stand beside their own phrases.
"""

from mlbehave.grammar.lattice import synonyms

_MORE = "(more [big|high|large]|greater|higher|larger|bigger|longer|later)"
_LESS = "(less|more (low|small)|lower|smaller|fewer|shorter|earlier)"
_THAN = "(than|then|that|as)"  # As it is often mistyped, or taken from another language.
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"

# Modals, negations and the verb "be".
synonyms({
    "should": "must|shall|will|(has|needs|ought) to|is (required|expected|supposed) to",
    "should not": "cannot|can't|shouldn't|mustn't|won't|(can|may) (not|never)|is not (allowed|permitted) to",
    "not": "never|not ever|no longer|does (not|never)|doesn't|don't|did not|didn't",
    "is": "was|were|=|= =|equals|is (always|still)",
    "is not": "isn't|aren't|wasn't|! =|≠|< >",
    "be": "is|stay|remain|become|lie|be kept|end up|come out|(be|stay|remain) (always|still|now|also)",
    "not be": "is (not|never)|isn't|aren't",
    "be above": "exceed|surpass|(go|rise|climb|get|increase|grow) (above|over|beyond|past|higher than)|>",
    "be below": "(go|fall|drop|sink|dip|get|decrease) (below|under|beneath|lower than)|<",
    "be at least": "(reach|achieve|attain|hit) [at least]|> =|≥",
    "be at most": "< =|≤",
    "be within": "fall within",
    "be between": "(fall|range) between",
    "has": "get|receive|be given|be assigned|show|achieve|reach|maintain|keep",
})  # fmt: skip

# Comparing.
synonyms({
    "above": f"over|{_MORE} {_THAN}|superior to|strictly (above|{_MORE} than)|in excess of|exceeding"
    "|beyond|after|>",
    "below": f"under|{_LESS} {_THAN}|inferior to|strictly (below|{_LESS} than)|beneath|before|prior to|<",
    "at least": f"no {_LESS} than|minimum [of]|min|at minimum|{_MORE} (than or equal to|or equal (to|than))"
    f"|equal [to] or (above|{_MORE} than)|(at|on) or (above|over|after)|at least (as high as|equal to)|since|> =|≥",
    "at most": f"no {_MORE} than|maximum [of]|max|at maximum|{_LESS} (than or equal to|or equal (to|than))|up to"
    f"|equal [to] or (below|{_LESS} than)|(at|on) or (below|under|before)|(capped at|limited to)|until|< =|≤",
    "higher": "greater|larger|bigger|more [high|big|expensive]|dearer|longer",
    "than": "then",
    "lower": "smaller|less|cheaper|shorter",
    "equal to": "exactly [equal to]|identical (to|with)|the same as|same (than|like)|=",
    "the same": "unchanged|identical|equal|unaffected|unaltered|exactly the same|constant|as (it is|it was|before)",
    "one of": "any of|either of|in|among|one of (the following|these) [values|labels] [:]",
    "not worse than": "no worse than|[at least] as good as|(equal to or|as good as or) better than"
    "|better than or equal to|(equal|the same) or better than",
    "be better than": "beat|outperform|improve (on|upon)|(do|perform|score) better than",
    "be worse than": "underperform|(do|perform|score) worse than",
    "be not worse than": "(do|perform) (no worse than|[at least] as well as)|(match|equal) or (beat|outperform)",
    "match": "agree with|correspond to|be consistent with",
    "contain": "include|mention|(contain|include|mention|has) the (word|phrase|text|term)",
    "start with": "begin with",
    "above 0": "positive",
    "below 0": "negative",
    "at least 0": "non negative|nonnegative",
    "missing": "null|absent|not (known|given|provided|available|filled [in])",
    "not missing": "present|filled [in]|known|provided|populated|available",
    "empty": "blank",
    "within": "within (±|+ / -|plus or minus)|inside",
})  # fmt: skip

# Moving.
synonyms({
    "increase": "rise|go (up|higher)|grow|climb|jump|move up|(get|become) higher|be (increased|raised)",
    "decrease": "fall|drop|go (down|lower)|decline|shrink|sink|reduce|move down|(get|become) lower"
    "|be (decreased|reduced|lowered)",
    "change": "move|shift|flip|switch|be (changed|affected|altered|impacted|influenced)",
    "get worse": "worsen|deteriorate|degrade|suffer|become worse",
    "get better": "improve|become better",
    "differ": "deviate|diverge|vary|be different|depart",
})  # fmt: skip

# Numbers.
synonyms({
    **{str(number): word for number, word in enumerate(_NUMBERS.split())},
    "20": "twenty", "50": "fifty", "100": "(a|one) hundred", "1000": "(a|one) thousand",
    "%": "per cent|pct",
    "50 %": "half",
    "50 % of": "half",
    "2 times": "twice|double",
    "3 times": "triple|thrice",
    "times": "x|×|*|multiplied by|times (of|that of)",
    "plus": "+",
    "minus": "less|-|−",
    "divided by": "/|÷",
    "percentage points": "pp|ppt|p . p [.]|% points|percentage pts|% absolute",
})  # fmt: skip

# Models, data and groups.
synonyms({
    "model": "(new|candidate|challenger|retrained|our|this) model|classifier|challenger|candidate",
    "production model": "(live|old|deployed|existing|previous|champion|incumbent|prod|current production) model"
    "|model (in|currently in) production|champion|production|prod|incumbent",
    "data": "dataset|data set|test (data|set)",
    "training data": "training set|train (data|set)|development (data|sample)",
    "column": "field|feature|variable|attribute",
    "average": "mean|avg",
    "total": "sum [of] [all]|aggregate",
    "highest": "maximum|max|largest|greatest|biggest",
    "lowest": "minimum|min|smallest",
    "share": "percentage|proportion|fraction|the %|rate|portion",
    "number": "count",
    "on average": "in (average|the mean)|on the average",
    "every": "each|all|any|every single|each and every",
    "where": "when|if|whenever|(in|for) which|whose",
})  # fmt: skip
