"""A relief coordinator's questions, answered in plain words from a mission's results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from desim.field.days import Day, days_of, span
from desim.field.survey import LIGHT_WIND_M_S, people_at, some_of
from desim.report.words import case_name, counted

if TYPE_CHECKING:
    from desim.experiments.results import ResultTables

FLEET_SETTINGS = "uavs", "spare_batteries", "chargers", "swap_bays"
_MOST_REASONS = 5
_MOST_SENTENCES = 6  # of one kind; the tables hold the rest
_NOTICEABLE = 0.01  # as a share of the requests served

type Site = dict[Any, Any]  # a row of `Day.left_out`


def missed_sites(result: ResultTables) -> list[str]:
    """For each policy and case: the sites that got no visit, each with its reason."""
    days = days_of(result)
    missed = {
        day.apart_from(): f"no visit goes to {_by_reason(day.left_out)}"
        for day in days
        if day.left_out
    }
    if len(set(missed.values())) == 1 and len(missed) == len(days):
        missed = {"": missed.popitem()[1]}
    return _at_most([_with(label, words) for label, words in missed.items()])


def field_answers(result: ResultTables, advice: Sequence[str] = ()) -> list[str]:
    """For a field mission: who is left out, what fleet it takes, and what to do next.

    The sentences of `advice` go before the last.
    """
    days = days_of(result)
    first = days[0]
    varied = result.manifest["varied"]
    compared = list(_failures(days)) if "failure_s" in varied else []
    if any(name in varied for name in FLEET_SETTINGS):
        days.sort(key=lambda day: day.apart_from(*FLEET_SETTINGS))
        groups = groupby(days, key=lambda day: day.apart_from(*FLEET_SETTINGS))
        compared = _at_most(compared)
        compared += _at_most([_with(label, _best_fleet(list(group))) for label, group in groups])
    if compared:
        # Those whom no case reaches come first. The others are in the cases' own sentences.
        in_all = set.intersection(*({site["name"] for site in day.left_out} for day in days))
        always = _who_is_left_out([site for site in first.left_out if site["name"] in in_all])
        sentences = [_with("", always)] * bool(always) + compared
        if any(len(day.left_out) > len(in_all) for day in days):
            sentences += missed_sites(result)
    else:
        sentences = _at_most([_with(day.apart_from(), _verdict(day)) for day in days])
    sized = [words for day in days if day.policy == first.policy for words in _sized(day)]
    trades = _at_most(list(_trades(days)))
    return [*sentences, *_at_most(sized), *trades, *_notices(first), *advice, _next_step(days)]


def _verdict(day: Day) -> str:
    """Who is left out, then who waits too long, and then what the day takes."""
    asked = f"the {span(day.revisit_s)} asked for"
    seen = day.in_range[day.in_range["reason"] == ""]
    late = seen[seen["late_share"] > 0].sort_values("longest_gap_s", ascending=False)
    sentences = [_who_is_left_out(day.left_out)]
    if day.is_relayed:
        sentences += _deliveries(day, asked)
    if len(late):
        waiting = people_at(len(late), int(late["people"].sum()))
        longest = "" if day.missed_in_range else f", up to {span(day.gap_s)}"
        names = some_of(late["place"].tolist())
        sentences.append(f"the wait is longer than {asked}{longest}, for {waiting}: {names}")
    elif not (day.missed_in_range or day.is_relayed):
        sentences.append(f"{day.coverage}, which is within {asked}")
    takes = (
        f"from {day.clock(0)} to {day.clock(day.setting('deadline_s'))}, the day takes {day.fleet}"
    )
    sentences.append(takes + (f", and one drone {day.failure}" if day.failure else ""))
    first, *rest = filter(None, sentences)
    return ". ".join([first, *map(_capital, rest)])


def _deliveries(day: Day, asked: str) -> Iterator[str]:
    """Whose messages do not get out, or do so late, and how long the others take."""
    longest = span(day.worst("longest_wait_in_day_s"))
    for column, fault in (
        ("undelivered", "some messages are collected and never get out"),
        ("delivered_late", f"some messages take longer than {asked} to get out, up to {longest}"),
    ):
        if len(sites := day.in_range[day.in_range[column] > 0]):
            people = people_at(len(sites), int(sites["people"].sum()))
            yield f"{fault}, for {people}: {some_of(sites['place'].tolist())}"
    if not day.worst("served"):
        return
    if day.is_enough:
        out = f"no collected message takes more than {longest} to get out"
        yield f"from {day.clock(0)} on, {out}, which is within {asked}"
    latency = span(day.result.estimate("latency_s", day.policy, **day.case).mean)
    words = f"{day.mean('served'):,.0f} requests get out, on average {latency} after they arise"
    if day.setting("demand") == "waiting":
        words += f", counting those from before {day.clock(0)}"
    if "expired" in day.result.runs and day.worst("expired"):
        words += f", and {day.mean('expired'):,.0f} run out of time before a drone comes"
    yield words


def _who_is_left_out(sites: list[Site]) -> str:
    """Leaving aside the closed sites, where nobody waits."""
    sites = [site for site in sites if site["reason"] != "closed"]
    if not sites:
        return ""
    people = people_at(len(sites), round(sum(site["people"] for site in sites)))
    if not all(site["people"] for site in sites):
        people = counted(len(sites), "site")
    return f"no visit goes to {people}: {_by_reason(sites)}"


def _by_reason(sites: list[Site]) -> str:
    groups = defaultdict(list)
    for site in sites:
        scope = " in some runs" if site.get("visited_share") and site["reason"] != "closed" else ""
        groups[f"{scope} ({site['reason']})"].append(str(site["name"]))
    reasons = sorted(groups, key=lambda reason: -len(groups[reason]))
    parts = [some_of(groups[reason]) + reason for reason in reasons[:_MOST_REASONS]]
    if others := sum(len(groups[reason]) for reason in reasons[_MOST_REASONS:]):
        parts.append(f"and {others:,} more, whose reasons are in service.csv")
    return "; ".join(parts)


def _notices(day: Day) -> Iterator[str]:
    """On the sites that are closed, and on those that are overdue as the plan begins."""
    if closed := [str(site["name"]) for site in day.left_out if site["reason"] == "closed"]:
        yield f"Closed, and so left out: {some_of(closed)}."
    if overdue := [str(site["name"]) for site in day.rows("sites") if site.get("overdue") is True]:
        yield (
            f"Overdue already at {day.clock(0)}: {some_of(overdue)}. The planner flies to these "
            "first. A site that has had no visit counts as having waited the whole time asked for."
        )


def _sized(day: Day) -> Iterator[str]:
    """What `uavs=auto` found."""
    rows = {row["condition"]: row for row in day.rows("fleet_sizes")}
    if not rows:
        return
    wind = f"a wind of {max(LIGHT_WIND_M_S, day.setting('wind_m_s')):g} m/s from any side"
    aims = {
        "as set": f"to see every site in range every {span(day.revisit_s)}",
        "failure": "to bear the failure of one drone too",
        "wind": f"to do so in {wind}, at the sites that it leaves in range",
        "wind and failure": "to bear that wind and a failure at once",
    }
    sentences = []
    for condition, row in rows.items():
        drones = row["uavs"]
        if row["fault"]:
            sentences.append(
                f"no fleet of up to {drones} drones is enough {aims[condition]}: {row['fault']}"
            )
        elif -1 in (row["spare_batteries"], row["chargers"]):
            sentences.append(
                f"{aims[condition]}, it takes {counted(drones, 'drone')} and ample packs"
            )
        else:
            fleet = day.fleet_of(drones, drones + row["spare_batteries"], row["chargers"])
            sentences.append(f"{aims[condition]}, it takes {fleet}")
    if not rows["as set"]["fault"] and "wind" not in rows:
        sentences.append(f"no fleet can fly this day in {wind}")
    first, *rest = sentences
    yield _with(day.apart_from(), ". ".join([first, *map(_capital, rest)]))


def _best_fleet(days: list[Day]) -> str:
    """The smallest of these fleets that keeps the revisit time, and the best of the smaller."""

    def size(day: Day) -> tuple[float, ...]:
        return day.setting("uavs"), day.worst("batteries"), day.worst("chargers_used")

    def shortfall(day: Day) -> tuple[float, ...]:
        return day.missed_in_range, day.gap_s, *size(day)

    goal = f"every site in range every {span(days[0].revisit_s)}"
    if days[0].failure:
        goal += f" when a drone {days[0].failure}"
    least = min((day for day in days if day.is_enough), key=size, default=None)
    if least is None:
        best = min(days, key=shortfall)
        return f"none of these fleets sees {goal}. The best has {best.fleet}, and {best.coverage}"
    words = f"it takes {least.fleet} to see {goal}: {least.coverage}"
    if smaller := [day for day in days if day.setting("uavs") < least.setting("uavs")]:
        best = min(smaller, key=shortfall)
        words += f". With {counted(best.setting('uavs'), 'drone')}, {best.coverage}"
    return words


def _failures(days: list[Day]) -> Iterator[str]:
    for day in days:
        if not day.failure:
            continue
        label = day.apart_from("failure_s")
        drones = day.setting("uavs")
        which = "the only drone" if drones == 1 else f"one of {drones} drones"
        words = f"if {which} {day.failure}, {day.coverage}"
        words += f", and {day.mean('served'):,.0f} requests are served"
        for usual in days:
            if usual.setting("failure_s") is None and usual.apart_from("failure_s") == label:
                words += f". Without the failure, {usual.coverage}"
                words += f", and {usual.mean('served'):,.0f} are served"
        yield _with(day.apart_from("failure_s", "uavs"), words)


def _trades(days: list[Day]) -> Iterator[str]:
    """Where the planner serves fewer than another policy does, or than it does with less."""
    is_said = False
    for day in (day for day in days if day.policy == "planner"):
        rivals = [other for other in days if other.case == day.case or _has_less(other, day)]
        best = max(rivals, key=lambda other: other.mean("served"))
        loss = 1 - day.mean("served") / (best.mean("served") or 1)
        if best is day or loss < _NOTICEABLE:
            continue
        is_better = (day.missed_in_range, day.gap_s) < (best.missed_in_range, best.gap_s)
        rival = f"it does with {best.fleet}" if best.policy == day.policy else best.policy
        is_said = True
        yield _with(
            case_name(day.case),
            f"the planner serves {100 * loss:.0f} % fewer requests than {rival}, "
            f"{'in exchange for shorter waits' if is_better else 'and its waits are no shorter'}: "
            f"{day.coverage}, where otherwise {best.coverage}",
        )
    if not is_said and [day.policy for day in days] == ["planner"] and not days[0].is_enough:
        yield (
            "The planner puts short waits at every site before the number of requests served, so "
            "a plan that stayed with the largest sites might serve more."
        )


def _has_less(day: Day, other: Day) -> bool:
    """Whether the first is the same day as the other, with no more of any equipment."""
    counts = [(day.setting(name), other.setting(name)) for name in FLEET_SETTINGS]
    is_same = day.apart_from(*FLEET_SETTINGS) == other.apart_from(*FLEET_SETTINGS)
    return is_same and all(
        more is None or (less is not None and less <= more) for less, more in counts
    )


def _next_step(days: list[Day]) -> str:
    day = days[0]
    steps = []
    if any(site["reason"] == "no coordinates" for site in day.left_out):
        steps.append("add the missing coordinates to the site list")
    if day.is_relayed and (day.worst("undelivered") or day.worst("delivered_late")):
        steps.append("get messages out sooner with a relay, more backhaul or another drone")
    elif not (any(other.is_enough for other in days) or day.rows("fleet_sizes")):
        if day.setting("fleet"):
            steps.append("add a drone to the fleet's table, or accept a longer wait with revisit_s")
        else:
            steps.append("find the fleet that is enough with --set uavs=auto")
    if day.rows("flying")[0]["ground"] == "unknown":
        steps.append(
            "get flight plans with --set elevation=FILE, or elevation=flat on level ground"
        )
    elif day.rows("flying")[0]["is_invented"]:
        steps.append("plan for your own sites with --set sites=FILE")
    else:
        steps.append("give the pilot the sheet in the folder plans")
    return f"Next, {'; then '.join(steps)}."


def _with(label: str, words: str) -> str:
    return f"With {label}, {words}." if label else f"{_capital(words)}."


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def _at_most(sentences: list[str]) -> list[str]:
    if len(sentences) <= _MOST_SENTENCES:
        return sentences
    return [*sentences[:_MOST_SENTENCES], "The tables hold the other cases."]
