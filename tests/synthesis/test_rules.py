import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats.contingency import association

from omics import InputError
from omics.synthesis import SequentialTrees
from omics.synthesis.discovery import cramers_v, discover_rules
from omics.synthesis.rules import parse_rule, violations
from omics.synthesis.schema import Schema


def discovered(table):
    schema = Schema.infer(table)
    return schema, discover_rules(schema.encode(table), schema)


def test_planted_rules_are_found_and_read_back(lung):
    table = lung.assign(dose=lung["age"].where(lung["treated"]))
    schema, rules = discovered(table)
    assert {rule.describe(schema) for rule in rules} >= {
        "if smoker == no then pack_years == 0",
        "if stage == 4 then spread == distant",
        "positive <= examined",
        "if treated == False then dose is missing",
        "if treated == True then dose is known",
    }
    assert [parse_rule(rule.describe(schema), schema) for rule in rules] == rules
    assert not any(len(rows) for _, rows in violations(rules, schema.encode(table)))


@pytest.mark.parametrize("rows", [12, 60, 600])
def test_independent_columns_give_no_rules(lung, rows):
    rng = np.random.default_rng(rows)
    table = lung.head(rows).apply(lambda column: column.sample(frac=1, random_state=rng).set_axis(column.index))
    assert discovered(table)[1] == []


def test_stated_rules_hold_even_against_the_data(lung, caplog):
    rules = ["AGE >= 55", "if smoker = yes and stage in (1, 2) then site != 'left'", "if age > 75 then marker is known"]
    synthetic = SequentialTrees(rules=rules).fit(lung, "died").sample(2000)
    assert synthetic["age"].min() >= 55
    assert synthetic.query("smoker == 'yes' and stage <= 2 and site == 'left'").empty
    assert synthetic.query("age > 75")["marker"].notna().all()
    assert f"{(lung['age'] < 55).sum()} real rows break" in caplog.text


def test_names_and_values_may_hold_spaces_and_operators():
    table = pd.DataFrame({"tumour size": ["<=20", "20-50", "a, b"], "T stage": ["T1", "T2", "T2"]})
    schema = Schema.infer(table)
    rule = parse_rule('if T stage == T2 then tumour size not in (<=20, "a, b")', schema)
    assert next(violations([rule], schema.encode(table)))[1].tolist() == [2]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("weight > 3", "not a condition"),
        ("print('hello')", "not a condition"),
        ("", "not a condition"),
        ("smoker == maybe", "column 'smoker' lacks"),
        ("smoker < yes", "no order"),
        ("age > old", "not a number"),
        ("age > 500", "Almost no generated row"),
    ],
)
def test_bad_rules_are_explained(lung, rule, message):
    with pytest.raises(InputError, match=message):
        SequentialTrees(rules=[rule]).fit(lung, "died").sample(50)


def test_cramers_v_equals_scipys():
    counts = np.random.default_rng(0).integers(1, 30, (4, 3))
    assert cramers_v(counts) == pytest.approx(association(counts))


SMALL = pd.DataFrame({"a": [1.5, np.nan], "a (b)": ["x", "y, z"], "İ": [1, 2]})
WORDS = [
    "if",
    "then",
    "and",
    *SMALL,
    "i",
    "==",
    "<",
    "in",
    "not in",
    "is missing",
    "(",
    ")",
    ",",
    "'",
    "x",
    "1e999",
    "\n",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_is_a_rule_or_refused(words):
    schema = Schema.infer(SMALL)
    try:
        rule = parse_rule(" ".join(words), schema)
    except InputError:
        return
    assert set(next(violations([rule], schema.encode(SMALL)))[1]) <= {0, 1}
