import pandas as pd
import pytest

import desim
from desim.core.errors import InputError
from desim.experiments.statistics import estimate
from desim.report.scene.events import EventLog
from desim.report.summary import ranking_table, verdict


def scored(metric="served", lower_is_better=(), **scores):
    rows = [
        (policy, run, float(score))
        for policy, values in scores.items()
        for run, score in enumerate(values)
    ]
    runs = pd.DataFrame(rows, columns=["policy", "run", metric])
    summary = pd.DataFrame(
        {"policy": policy, "metric": metric, **estimate(rows[metric].to_numpy())._asdict()}
        for policy, rows in runs.groupby("policy")
    )
    manifest = {
        "scenario": "scores",
        "runs": 3,
        "headline": metric,
        "key_metrics": [],
        "lower_is_better": list(lower_is_better),
        "varied": {},
        "policies": [*scores],
        "yardsticks": [*scores.keys() & {"oracle"}],
        "answers": ["Fly <2> drones."],
        "notes": [],
    }
    return desim.Result(manifest, {"runs": runs, "summary": summary})


def test_the_lead_has_the_paired_interval():
    # The differences are 9, 10 and 11, and Student's t with two degrees of freedom is 4.303.
    answer = verdict(scored(b=[100, 200, 300], a=[109, 210, 311], oracle=[900] * 3), {})
    assert answer.headline == "a did best, with 210 requests served"
    assert "leads b by 10.0 (5 %)" in answer.detail
    assert "7.5 to 12.5" in answer.detail


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": [10, 30, 20], "b": [20, 10, 20]}, "The interval includes 0"),
        ({"a": [10, 30], "b": [10, 30], "c": [10, 30]}, "a, b and c tie"),
        ({"a": [30], "b": [10]}, "may be chance"),
        ({"a": [30, 40]}, "no other policy"),
        ({"a": ["nan"] * 2, "b": ["nan"] * 2}, "No run gave a value"),
        ({"a": [30, 40], "b": ["nan"] * 2}, "Only a can be ranked"),
    ],
)
def test_no_winner_is_named_without_evidence(scores, words):
    answer = verdict(scored(**scores), {})
    assert words in answer.headline + answer.detail
    assert "did best" not in answer.headline


@pytest.mark.parametrize(
    ("metric", "words"), [("delivered", "a: 2 delivered"), ("coverage", "a: coverage at 2")]
)
def test_a_metric_without_a_unit_reads_as_a_count_or_a_level(metric, words):
    assert verdict(scored(metric, a=[1, 3]), {}).headline == words


def test_the_lowest_wins_where_lower_is_better():
    result = scored("age_s", ["age_s"], a=[109, 210, 311], b=[100, 200, 300])
    answer = verdict(result, {})
    assert answer.headline == "b did best, with 200 s of age"
    assert "leads a by 10.0 s (4.8 %)" in answer.detail
    assert "7.5 to 12.5" in answer.detail
    assert [row.gap for row in ranking_table(result, {})] == ["", "+10.0 (7.5 to 12.5)"]


def test_a_notebook_shows_the_answer_and_the_table_as_text():
    html = scored(**{"<b>": [9, 10, 11], "a": [1, 2, 4]})._repr_html_()
    for words in ("Fly &lt;2&gt; drones.", "&lt;b&gt; did best", "<td>10.00 ± 2.48</td>"):
        assert words in html


def test_the_latex_table_has_means_with_intervals_and_escapes_names():
    result = scored(**{"a": [-1, -2, -3], r"[50%_\x&": [9, 10, 11]})
    assert result.to_latex().splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"Policy & Requests served \\",
        r"\hline",
        r"{[}50\%\_\textbackslash{}x\& & 10.00 $\pm$ 2.48 \\",
        r"a & $-$2.000 $\pm$ 2.484 \\",
        r"\hline",
        r"\end{tabular}",
    ]
    with pytest.raises(InputError, match="did you mean 'served'"):
        result.to_latex("serve")


def test_events_of_format_1_read_as_words_and_give_the_storm():
    texts = ["bs 1 fail", "sat fade loss_db=30.0", "sat fade loss_db=0", "dance"]
    script = EventLog(pd.DataFrame({"time_s": [1.0, 2, 5, 5], "event": texts}), ["sat"])
    assert script.moments() == {
        1: ["bs 1 fails"],
        2: ["storm starts: sat loses 30 dB"],
        5: ["storm ends for sat", "dance"],
    }
    assert script.fades(9).to_numpy().tolist() == [["sat", "storm", "", 2, 5, 30]]
