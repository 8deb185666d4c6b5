"""Templates, changes to text, and models that read or write it."""

import pandas as pd
import pytest
from catboost import CatBoostClassifier
from harness import scenario
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mlbehave.assertions.details import what_changed
from mlbehave.data import lexicon


def cases(project, template, table=""):
    return project.judge(f'Given cases in "text" from the template "{template}"{table}').is_("passed").scenario.rows()


def changed(project, step, *texts):
    project.data(pd.DataFrame({"text": texts}))
    return project.judge(f'When "text" {step}').is_("passed").scenario.rows()["text"].tolist()


class TestTemplates:
    def test_every_combination_with_its_slots_and_companions(self, project):
        rows = cases(
            project,
            "{Thing} is {mood}, {mood}",
            ": / | thing | mood | stars | shop | / | Tea | good | 5 | 07 | / | Pie | bad | 1 | | / | Jam | | | |",
        )
        assert rows.text.tolist() == [
            f"{thing} is {mood}, {mood}" for thing in ("Tea", "Pie", "Jam") for mood in ("good", "bad")
        ]
        assert (rows.stars.tolist(), set(rows.shop), rows.thing.tolist()[:3]) == (
            [5, 1] * 3,
            {"07"},
            ["Tea", "Tea", "Pie"],
        )

    @pytest.mark.parametrize("template", ["It is a {w}", "It is an {w}", "It is a/an {w}", "It is {a:w}"])
    def test_a_and_an(self, project, template):
        right = [
            "an apple",
            "a pear",
            "an hour",
            "a user",
            "a European",
            "an MBA",
            "an umbrella",
            "a one-off",
            "an 8",
            "a UFO",
            "an unusual day",
            "a unanimous vote",
            "an x-ray",
            "an HTML page",
        ]
        table = ": / | w | " + "".join(f"/ | {each.partition(' ')[2]} | " for each in right)
        assert cases(project, template, table).text.tolist() == [f"It is {each}" for each in right]

    @pytest.mark.parametrize(
        ("start", "article"),
        [
            ("Voy", "a"),
            ("Andiamo tutti", "a"),
            ("Il y", "a"),
            ("Ann ordered", "an"),
            ("Please book", "an"),
            ("Loves", "an"),
            ("Cancel", "an"),
            ("Io e i miei amici andiamo", "a"),
        ],
    )
    def test_a_in_another_language_stays(self, project, start, article):
        assert cases(project, f"{start} a {{w}}", ": / | w | / | Ibiza |").text.iloc[0] == f"{start} {article} Ibiza"

    def test_several_templates_a_file_and_built_in_lists(self, project):
        project.write("words.csv", "Who;Mood\nZoë;gut\nNA;\n".encode("cp1252"))
        project.configure(data={"words": {"path": "words.csv", "missing": []}}, locale="de_DE")
        steps = 'Given cases in "text" from the template "{who1} und {who2}" with words from "words" / And more cases in "text" from the template "{mood} in {country}"'
        rows = project.judge(steps).is_("passed").scenario.rows()
        assert rows.text.tolist()[:3] == ["Zoë und NA", "NA und Zoë", "gut in Afghanistan"]
        assert rows.template.value_counts().tolist() == [20, 2]

    def test_a_that_is_no_english_article(self, project):
        assert cases(project, "Vitamin A {w}", ": / | w | / | oil |").text.tolist() == ["Vitamin A oil"]
        project.configure(locale="de_DE")
        assert cases(project, "Brief an {w}", ": / | w | / | Max |").text.tolist() == ["Brief an Max"]
        assert len({each[0] for each in cases(project, "{name}").text}) > 5

    @pytest.mark.parametrize(
        ("steps", "verdict", "says"),
        [
            ('"{name} teaches": / | names | / | Jamal | / | Greg |', "error", 'No case uses the column "names"'),
            ('"{w}": / | w | y | / | a | 1 | / | b | 2 | / | c | |', "error", 'No case uses the column "y"'),
            ('"{w}": / | w | v | / | a | c | / | b | d | / | e | | / And MORE "{v}"', "passed", ""),
            ('"{w}": / | w | y | / | a | 1 | / | b | | / And MORE "{v}": / | v | / | c |', "error", "that column too"),
            ('"{name}" / And a sample of 5 rows / And MORE "{city}"', "error", "would be lost"),
        ],
    )
    def test_nothing_is_dropped_unseen(self, project, steps, verdict, says):
        start = 'cases in "text" from the template'
        steps = steps.replace("MORE", f"more {start}")
        project.judge(f"Given {start} {steps} / Then there should be at least 1 row").is_(verdict, says)

    def test_grouping_by_a_slot(self, project):
        project.model(lambda rows: rows.text.str.contains("old") * -1.0, inputs=["text"])
        given = 'Given cases in "text" from the template "{name} is a {kind} person": / | kind | / | young | / | old |'
        project.judge(f'{given} / Then the average prediction should differ by at most 0.1 between "kind" groups').is_(
            "failed", '"kind" is "old"'
        )
        project.judge(f"{given} / Then the prediction should be 0").is_(
            "failed", 'Most often where "kind" is "old"', "is an old person"
        )

    @pytest.mark.parametrize(
        ("template", "says"),
        [
            (
                "{name} {last name} {city} {country} {male name} {female name}",
                "64,000,000 cases, and the limit is 1,000,000",
            ),
            ("{thng}", 'Did you mean "thing"?'),
            ("{thing", "brace"),
            ("{thing1} {thing2}", "too few words"),
            ("{text}", "cannot name both"),
        ],
    )
    def test_what_cannot_be_made(self, project, template, says):
        project.judge(
            f'Given cases in "text" from the template "{template}": / | thing | text | / | a | b | / Then there should be at least 1 row'.replace(
                "| text |", "| text |" if "text}" in template else "| other |"
            )
        ).is_("error", says)


SWAPS = "has these words swapped{}: / | from | to | / | cat | owl | / | New York | Rome | / | York | Bath | / | 猫 | 犬 | / | कम | अधिक |"


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ("is in upper case", "Straße, été", "STRASSE, ÉTÉ"),
        ("is in title case", "it isn't ÉTÉ", "It Isn't Été"),
        ("loses its punctuation", "Wait...what (-5, .5)?!", "Wait what -5 .5"),
        ("has its contractions expanded", "It's been odd, she'd left, I'd go", "It's been odd, she'd left, I would go"),
        ("has its words contracted", "Let us know it is so", "Let us know it's so"),
        ("has its gendered words swapped", "I told her it took 20 ms", "I told him it took 20 ms"),
        ("has its numbers changed", "1 on 12 March 2024, February 3 at 5 pm", "2 on 12 March 2024, February 3 at 5 pm"),
        ("is in lower case", "ДА", "да"),
        ('has " Thanks!" appended', "Hi", "Hi Thanks!"),
        ('has "RT: " prepended', "Hi", "RT: Hi"),
        ("loses its punctuation", "«Don't» pay 3.5 - ever! ¿Sí?", "Don't pay 3.5 ever Sí"),
        ("loses its punctuation", "好，很好。", "好很好"),
        ("loses its accents", "Café Łódź мой किताब", "Cafe Lodz мой किताब"),
        ("has its contractions expanded", "It’s odd, I WON'T; Ann's can't", "It is odd, I WILL NOT; Ann's cannot"),
        (
            "has its words contracted",
            "It is fine, I do not mind. Yes it is. This island",
            "It's fine, I don't mind. Yes it is. This island",
        ),
        (SWAPS.format(""), "A cat, a CAT's category in New York or York", "An owl, an OWL's category in Rome or Bath"),
        (SWAPS.format(""), "我的猫很好 कम कमी", "我的犬很好 अधिक कमी"),
        (SWAPS.format(" both ways"), "cat and owl", "owl and cat"),
        (
            "has its gendered words swapped",
            "She gave her son his hat, and he thanked her. The theme",
            "He gave his daughter her hat, and she thanked him. The theme",
        ),
    ],
)
def test_changes(project, step, before, after):
    assert changed(project, step, before) == [after]


def test_names_places_and_numbers(project):
    female, male = (lexicon.words_of(f"{sex} name", "en_US") for sex in ("female", "male"))
    (text,) = changed(project, "has its names swapped", "Will Mary Smith pay Brown in May ? Mary asks John in Maryland")
    will, first, last, *middle, again, _, other, _, place = text.split()
    assert (will, middle, again, place) == ("Will", ["pay", "Brown", "in", "May", "?"], first, "Maryland")
    assert first in set(female) - {"Mary"} and other in set(male) - {"John"} and last != "Smith"
    assert changed(project, "has its gendered words swapped", "John said")[0].split()[0] in female
    (text,) = changed(project, "has its places swapped", "From France to New York")
    country, city = text.removeprefix("From ").split(" to ")
    assert country in set(lexicon.words_of("country", "en_US")) - {"France"} and city in set(
        lexicon.words_of("city", "en_US")
    ) - {"New York"}
    number, rest = changed(project, "has its numbers changed", "100 on 2024-03-01 at 9:15, B52, 3.5, 007")[0].split(
        " ", 1
    )
    assert 80 <= int(number) <= 120 and number != "100" and rest == "on 2024-03-01 at 9:15, B52, 3.5, 007"
    assert changed(project, "has a URL appended", "Hi")[0].startswith("Hi https://example.com/")
    assert not {"South", "Korea", "USA", "Boston"} & set(
        changed(project, "has its places swapped", "South Korea USA Boston")[0].split()
    )
    assert (
        changed(project, "has its places swapped", "Michael Jordan at Easter", "Peru")[0] == "Michael Jordan at Easter"
    )
    project.configure(locale="de_DE")
    assert changed(project, "has its places swapped", "in Österreich") != ["in Österreich"]
    project.judge('When "text" has its gendered words swapped').is_("error", "English")


@given(st.lists(st.text("ab é北 .1", max_size=12).map("ok {}".format), min_size=1, max_size=5))
def test_a_typo_is_one_slip_that_follows_from_the_text_alone(project, texts):
    after = changed(project, "gets a typo", *texts)
    assert [OSA.distance(*pair) for pair in zip(texts, after, strict=True)] == [1] * len(texts)
    assert changed(project, "gets a typo", "other", *texts[::-1])[:0:-1] == after


def test_a_typo_keeps_a_letter_and_its_marks_together(project):
    assert set(changed(project, "gets a typo", "किता")) <= {"ताकि", "कि", "किताता"}


def test_several_ways_with_every_kind_of_rule(project, asked_once):
    seen = []
    project.data(pd.DataFrame({"text": ["good food here", "good", "42", None], "kind": list("aabb")}))
    project.model(
        lambda rows: seen.extend(rows.text.dropna()) or rows.text.str.lower().str.contains("good", na=False) * 1.0,
        inputs=["text"],
    )
    steps = 'When "text" is in upper case / And "text" gets a typo in 20 ways / And "kind" takes every other value / Then the prediction should'
    judged = project.judge(f'{steps} not change in every "kind"').is_("failed", "good -> OGOD", "up to 20 ways")
    assert (judged.broken, judged.evidence.rows_left_out) == ((2, 3), {"that the change did not alter": 1})
    assert len(seen) == len(set(seen)) > 10
    project.judge(f"{steps} not increase").is_("passed")
    project.judge(f"{steps} be at least 0").is_("passed")
    project.judge(f"{steps} not change on average").is_("error", "several variants")
    project.judge('When "text" has its names swapped in 2 ways / Then the prediction should not change').is_(
        "error", "alters none"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_several_ways_before_or_after_another_change(project, order):
    seen = set()
    project.data(pd.DataFrame({"text": ["for Mary", "for all", None]}))
    project.model(lambda rows: seen.update(rows.text.dropna()) or rows.text.str.len().fillna(0), inputs=["text"])
    steps = " / And ".join(['"text" has its names swapped in 3 ways', '"text" has "!" appended'][::order])
    judged = project.judge(f"When {steps} / Then the prediction should not change").is_("failed")
    new = seen - {"for Mary", "for all", "for all!"}
    assert (judged.broken, len(new), {each[-1] for each in new}) == ((2, 2), 3, {"!"})
    project.judge(f'When {steps} / And "text" gets a typo in 2 ways / Then the prediction should be above 0').is_(
        "passed"
    )


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("The food is good today", "The food is godo today", "The food is [good -> godo] today"),
        ("It was fine", "It was fine Thanks!", "It was fine[+ Thanks!]"),
        ("It was, I say, fine", "It was I say, fine", "It was[-,] I say, fine"),
        (
            "a.png",
            "a.png\tslid 0 -0.05\tbrightened -0.2\tnoised 0.1 77",
            "a.png, shifted up 5%, 20% darker, with noise",
        ),
        ("a " * 50 + "cat" + " b" * 50, "a " * 50 + "owl" + " b" * 50, f"...{'a ' * 15}[cat -> owl]{' b' * 15}..."),
        ("very good indeed", "VERY GOOD INDEED", None),
        ("male", "female", None),
    ],
)
def test_what_changed(before, after, shown):
    assert what_changed(before, after) == shown


REVIEWS = pd.DataFrame(
    {"review": ["good fine meal", "bad awful meal", "good room", "awful room"] * 20, "n": 1, "y": ["up", "down"] * 40}
)


@pytest.mark.parametrize("kind", ["texts", "a table", "CatBoost"])
def test_models_that_read_text(project, kind):
    inputs = REVIEWS.review if kind == "texts" else REVIEWS[["review", "n"]]
    model = make_pipeline(
        TfidfVectorizer() if kind == "texts" else make_column_transformer((TfidfVectorizer(), "review")),
        LogisticRegression(),
    )
    model = (
        CatBoostClassifier(20, text_features=["review"], verbose=False, allow_writing_files=False)
        if kind == "CatBoost"
        else model
    )
    project.model(model.fit(inputs, REVIEWS.y), target="y")
    more = inputs + " bad" if kind == "texts" else inputs.assign(review=inputs.review + " bad")
    project.data(REVIEWS.assign(own=model.predict_proba(more)[:, 1]), ending="csv")
    project.judge('When "review" has " bad" appended / Then the probability of "up" should match "own"').is_("passed")
    project.judge(
        'Given cases in "review" from the template "good {thing}": / | thing | n | / | meal | 1 | / | room | | / Then the prediction should be "up"'
    ).is_("passed")


def test_a_text_recipe(project):
    project.data(REVIEWS)
    project.code(
        "recipes", "r", lambda: make_pipeline(TfidfVectorizer(), LogisticRegression()), target="y", inputs=["review"]
    )
    project.judge(
        'Given the recipe "r" / When it is trained / Then the training loss should decrease / And the accuracy should be 1'
    ).is_("passed")


def test_a_model_that_writes_text(line):
    line.model(lambda rows: "Try the " + rows.plan.map({"free": "Salmon steak"}).fillna("salad"))
    assert line.judge('Then the prediction should not contain "salmon steak" or "beef"').is_(
        "failed", "contained"
    ).broken == (2, 5)
    line.judge('Then the prediction should contain "try"').is_("passed")
    line.judge('Then the prediction should contain "salad" for at least 80% of rows').is_("failed", "did not contain")
    line.model(lambda rows: rows.x)
    line.judge('Then the prediction should not contain "a"').is_("error", "is a number")
    line.judge('When "x" gets a typo').is_("error", "for text")


def test_contain_sees_through_spelling_and_knows_the_labels(line):
    line.model(lambda rows: ["I can’t give a  full\nrefund"] * len(rows))
    for words in "I can't", "full refund":
        line.judge(f'Then the prediction should not contain "{words}"').is_("failed")
    line.model(lambda rows: pd.DataFrame({"up": 0.7, "down": 0.3}, rows.index))
    line.judge('Then the prediction should not contain "refund"').is_("error", "could never fail")


@pytest.mark.parametrize("ways", ["", " in 2 ways"])
def test_which_rows_count_does_not_depend_on_the_ways(project, ways):
    project.data(pd.DataFrame({"text": ["for Mary", "for all", "for us"]}))
    project.model(lambda rows: rows.text.str.contains("[A-Z]") * 1.0, inputs=["text"])
    swap = f'"text" has its names swapped{ways} / Then the prediction should'
    assert project.judge(f"When {swap} be 0").broken == (1, 3)
    assert project.judge(f"When {swap} increase").broken == (1, 1)
    project.judge(f'When "text" is in lower case / And {swap} be 0').is_("error", "alters none")


@pytest.mark.parametrize("rule", ['not contain "refund"', 'contain "refund"', "not change"])
def test_the_card_withholds_a_written_text_that_could_repeat_another_column(project, rule):
    project.write(
        "own.py", 'def m(rows): return "Dear " + rows.who.str.upper() + ", a refund of " + rows.n.astype(str)\n'
    )
    project.data(pd.DataFrame({"who": ["Ann", "Bob"], "n": [1, 2]}))
    project.configure(report="card.html", models={"m": {"function": "own:m"}})
    steps = (
        'Given the model "m"',
        'And the data "d"',
        'When "n" is increased by 1',
        f"Then the prediction should {rule}",
    )
    project.behave("Feature: F\n" + scenario("s", *steps))
    assert "ANN" in project.read("artifacts/results.json")
    assert "ANN" not in project.read("card.html") and "BOB" not in project.read("card.html")


def test_the_card_highlights_the_change(project):
    project.write("own.py", "def m(rows): return rows.text.str.len()\n")
    project.configure(report="card.html", models={"m": {"function": "own:m"}})
    steps = (
        'Given the model "m"',
        'And cases in "text" from the template "We like the <b> in {country}"',
        'When "text" has these words swapped:',
        "|from|to|",
        "|like|<i>|",
        "Then the prediction should not change",
    )
    project.behave("Feature: F\n" + scenario("s", *steps)).is_(1)
    assert "We <mark>[like -&gt; &lt;i&gt;]</mark> the &lt;b&gt;" in project.read("card.html")
