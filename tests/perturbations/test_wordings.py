"""Other wordings of a When mean the same as the standard one, and those with two meanings are refused."""

import pytest
from wordings import differing, meaning

from mlbehave.errors import CannotJudge

#: Each standard wording, and then the others.
SAME = """
"x" is increased by 10%; "x" goes up by 10%; "x" rises 10%; "x" is raised by 10 percent; "x" is 10% higher
    "x" increases with 10%; we increase "x" by 10%; the column "x" grows by 10%; the applicant's "x" is up by 10%
    the value of "x" was increased by 10%; "x" is higher by 10%; each customer's "x" is increased by a tenth
"x" is increased by 5; the number of "x" goes up by 5; the customer has 5 more "x"; there is a $5 increase in "x"
    "x" is increased by 5, all else being equal; "x" rises by 5 for all rows
    I add 5 to "x"; 5 is added to "x"; "x" goes up by $5; "x" has been raised by five
"x" is decreased by 5; "x" drops by 5; "x" is 5 lower; "x" is cut by 5; "x" is reduced by 5; we lower "x" by 5
    5 is subtracted from "x"; we subtract 5 from "x"; "x" falls by 5; the customers' "x" is lowered by 5
"age" is increased by 10 years; the applicant is 10 years older; "age" is 10 years older
"x" is increased by 1 week; "x" is moved forward by a week; "x" is one week later; "x" is postponed by 1 week
    we move "x" forward by 1 week; "x" is shifted a week into the future; "x" is delayed by a week
"x" is decreased by 3 months; "x" is moved back by 3 months; "x" is 3 months earlier; "x" is backdated 3 months
"x" is multiplied by 2; "x" doubles; "x" is doubled; we double "x"; "x" is twice as high; "x" is 2 times higher
    "x" is increased by a factor of 2; we multiply "x" by 2; "x" is set to 200% of its value; "x" is scaled by 2
"x" is multiplied by 0.5; "x" is halved; "x" halves; "x" is cut in half; "x" drops to half its value
"x" is divided by 12; we divide "x" by 12
"x" is rounded to the nearest 1000; we round "x" to the nearest thousand
"x" is capped at 9; we cap "x" at 9; "x" is limited to 9
"x" is set to "a"; "x" is changed to "a"; "x" becomes "a"; "x" is replaced by "a"; we set "x" to "a"
    "x" is replaced with "a"; "x" changes to "a"; "x" is set to "a" for everyone; we replace "x" with "a"
"x" is set to the new value "a"; "x" is changed to an unseen category "a"
"x" is set to the column "y"; "x" is replaced by the "y" column; "y" is copied into "x"; "x" takes the value of column "y"
"x" is set to its average; "x" is replaced with the mean; we set "x" to its average value
"x" is changed from "a" to "b"; "x" is switched from "a" to "b"; "x" goes from "a" to "b"; "x" changes from "a" to "b"
    we change "x" from "a" to "b"; we switch the customer's "x" from "a" to "b"
"x" is missing; "x" is removed; "x" is left out; "x" is not provided; "x" is set to null; we remove "x"
    "x" becomes missing; there is no "x"; the applicant does not provide "x"; "x" is dropped
"x" is empty; "x" is blank; "x" is left blank; "x" is cleared; we leave "x" empty
"x" is shuffled; "x" is randomised; we shuffle "x"; "x" is replaced with random values; "x" is randomly shuffled
"x" gets 5% noise; 5% noise is added to "x"; we add 5% random noise to "x"; "x" has 5% noise added
"x" takes every other value; "x" takes any other value; "x" is changed to every other region; "x" changes
    "x" is changed to a different value; "x" is set to each possible value
"x" is flipped; "x" is swapped; we flip "x"; we swap "x"; "x" is changed to the opposite value
"x" rises from 1 to 9; "x" increases from 1 to 9; "x" is gradually increased from 1 to 9; "x" ranges from 1 to 9
"x" rises through its whole range; "x" increases across its full range; "x" goes from its minimum to its maximum
"x" rises through 1, 2, 3; "x" goes through 1, 2 and 3; "x" increases from 1 to 2 to 3; "x" rises from 1 to 3 in steps of 1
"t" gets 2 typos; "t" has 2 typos; "t" contains two spelling mistakes; 2 typos are added to "t"; we introduce 2 typos in "t"
"t" gets a typo; "t" has a typo; typos are added to "t"; "t" is misspelled; there is a typo in "t"; "t" has some typos
"t" is in upper case; "t" is written in capital letters; "t" is in ALL CAPS; "t" is converted to uppercase
    "t" is uppercased; the customer writes "t" in capitals; "t" is changed to upper case; we uppercase "t"; "t" is all caps
"t" is in lower case; "t" is lowercased; "t" is all lowercase; we convert "t" to lower case
"a" is appended to "t"; "a" is added at the end of "t"; "a" is added to "t"; we add "a" to "t"; "t" ends with "a"
    we append "a" to "t"; the phrase "a" is added to the end of "t"; "t" has "a" added at the end; "t" is followed by "a"
"a" is prepended to "t"; "a" is added to the start of "t"; "t" starts with "a"; we put "a" in front of "t"
    "t" is prefixed with "a"; "t" begins with "a"; we prefix "t" with "a"; "a" is inserted before "t"
"t" has a URL appended; a link is added to "t"; we add a URL to the end of "t"
"t" loses its punctuation; the punctuation is removed from "t"; we strip all punctuation from "t"; "t" has no punctuation
    "t" has its punctuation removed; "t" is written without punctuation; the punctuation in "t" is removed
"t" has extra spaces; extra spaces are added to "t"; "t" contains double spaces; we add extra whitespace to "t"
"t" has its words shuffled; the words are shuffled in "t"; the words in "t" are shuffled; we shuffle the words of "t"
    the word order of "t" is randomised
"t" has "a" replaced with "b"; "a" is replaced with "b" in "t"; we replace "a" by "b" in "t"; "a" is changed to "b" in "t"
    the word "a" in "t" is replaced by "b"; in "t", "a" is replaced with "b"; "a" is swapped for "b" in "t"
"t" has "a" and "b" swapped; "a" and "b" are swapped in "t"; we swap "a" and "b" in "t"; "t" is swapped between "a" and "b"
    "a" is swapped with "b" in "t"; "t" is changed from "a" to "b" and vice versa
"t" loses "a"; "a" is removed from "t"; we delete the word "a" from "t"; "t" has "a" removed
"t" is cut to its first 20 words; "t" is truncated to 20 words; only the first 20 words of "t" are kept
    we shorten "t" to 20 words; "t" is cut off after 20 words
"t" is repeated; "t" is repeated twice; we repeat "t"
"t" has its names swapped; names are swapped in "t"; the names in "t" are replaced with other names
    we change the names in "t"
"p" is mirrored; "p" is flipped horizontally
"p" is 20% darker; "p" is darkened by 20%; we make "p" 20% darker
"p" is rotated by 5 degrees; we rotate "p" by 5°
"p" is shifted left by 2 pixels; "p" is moved 2 px to the left
"""


def test_other_wordings():
    assert list(differing(SAME)) == []


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ('"x" increases', 'When "x" rises through its whole range'),
        ('"x" goes down', 'When "x" is decreased by 10%'),
        ('"x" changes by 5%', 'When "x" is decreased by 5%'),
        ('"x" goes from 3 to 1', 'When "x" is changed from 3 to 1\n  When "x" rises from 1 to 3'),
        ('"x" is shifted by 7 days', 'When "x" is increased by 7 days'),
        ('"age" is 30', '"age" is set to 30'),
        ('"born" is 10 years older', "may be no age"),
        ('"x" rises from 0 to 10 in steps of 3', "leads from the first value to the last"),
        ('"x" or "y" is missing', "not known"),
        ('we add 5 from "x"', "not known"),
        ('the woman\'s "x" is doubled', "not known"),
    ],
)
def test_wordings_that_could_be_misread(typed, says):
    with pytest.raises(CannotJudge) as error:
        meaning(typed)
    assert says in str(error.value)
