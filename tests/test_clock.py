"""The account of time, with no real time in it."""

import pytest

from asyncquery import Limits
from asyncquery._rules.clock import DEADLINE_TICK, ROUND_TRIP, Account, Clock, Silence, hang_fault
from asyncquery._rules.limits import settle

LIMITS = settle(Limits(time=1, wall=3, judge_time=10), Limits())


class FakeTime:
    now = 0.0

    def __call__(self):
        return self.now


def verdict(fault):
    return fault and fault.verdict


def account_after(waited=0.0, cpu=0.0, starved=0.0, we_starved=0.0, round_trips=0):
    account = Account(LIMITS)
    account.charge(waited)
    account.round_trips += round_trips
    account.measure(cpu, starved, we_starved)
    return account


def test_each_limit_may_be_reached_and_not_passed():
    assert account_after(waited=3, cpu=1).fault() is None
    assert account_after(cpu=1.001).fault().message == "the solver used more than 1 s of CPU time"
    assert "3 s of wall time" in account_after(waited=3.001).fault().message


@pytest.mark.parametrize(
    "excuse",
    [{"starved": 7.5}, {"we_starved": 7.5}, {"round_trips": int(7.5 / ROUND_TRIP)}],
    ids=str,
)
def test_a_busy_machine_and_the_pipes_are_not_the_solvers_doing(excuse):
    excuse = {"round_trips": 1, **excuse}
    assert account_after(waited=10, **excuse).fault() is None
    assert verdict(account_after(waited=11, **excuse).fault()) == "TLE"


def test_quick_queries_buy_no_time_for_a_silence():
    account = account_after(waited=1, starved=50, round_trips=10**6)
    for waited, starved, expected in [(2.9, 50, None), (5, 55, None), (0.2, 55, "TLE")]:
        account.charge(waited)
        account.measure(0, starved)
        assert verdict(account.fault()) == expected


def test_a_wait_may_take_what_is_left_of_the_wall_time():
    assert account_after(waited=1.25).make_timeout().seconds == 1.75


@pytest.mark.parametrize(
    ("is_solvers", "cpu", "wall", "expected"),
    [
        (True, 1, 3, None),
        (True, 1.1, 0, "TLE"),
        (True, 0, 3.1, "TLE"),
        (False, 10, 10, None),
        (False, 10.1, 0, "JE"),
        (False, 0, 10.1, "JE"),
    ],
)
def test_code_that_never_yields_is_held_to_its_own_sides_limits(is_solvers, cpu, wall, expected):
    assert verdict(hang_fault(LIMITS, is_solvers, cpu, wall)) == expected


@pytest.mark.parametrize(
    ("is_judge_waiting", "working", "flooding", "charged"),
    [
        (True, "a", "", "a"),
        (True, "", "", "ab"),
        (False, "", "", "j"),
        (False, "", "b", "b"),
        (False, "ab", "", ""),
    ],
)
def test_a_silence_goes_to_whoever_could_end_it(is_judge_waiting, working, flooding, charged):
    accounts = {name: Account(LIMITS) for name in "jab"}
    silence = Silence(accounts["j"])
    silence.uncharged = 2
    runs = ([accounts[name] for name in names] for names in ("ab", working, flooding))
    silence.attribute(is_judge_waiting, *runs)
    assert "".join(name for name, each in accounts.items() if each.waited == 2) == charged
    assert silence.uncharged == (0 if charged else 2)


def test_a_silence_that_nobody_breaks_goes_to_the_side_whose_turn_it_is():
    silence = Silence(judge := Account(LIMITS))
    silence.uncharged = 10
    assert silence.fault(LIMITS, is_solvers_turn=True) is None
    silence.uncharged = 11
    assert verdict(silence.fault(LIMITS, is_solvers_turn=True)) == "TLE"
    assert (silence.fault(LIMITS, is_solvers_turn=False), judge.waited) == (None, 11)


def test_the_shares_of_a_report_add_up_to_the_wall_time():
    clock = Clock(time := FakeTime())
    time.now = 1
    clock.charge_judge()
    time.now = 5
    clock.charge_solver(judges_part=1)
    time.now = 13
    assert clock.charge_waiting(judges_part=2) == 6
    assert (clock.solver, clock.judge, clock.waiting) == (3, 4, 6)


def seconds_until_fault(clock, time, tick=DEADLINE_TICK, each_tick=lambda: None):
    began = time.now
    for _ in range(2000):
        time.now += tick
        each_tick()
        if fault := clock.tick(tick, LIMITS):
            return fault.verdict, time.now - began
    return None


def test_each_turn_of_a_judge_has_the_whole_of_its_limit():
    clock = Clock(time := FakeTime())
    clock.is_judges_turn = True
    assert seconds_until_fault(clock, time, each_tick=clock.charge_judge) is None
    assert seconds_until_fault(clock, time) == ("JE", pytest.approx(10, abs=0.11))


def test_a_stopped_process_is_hardly_charged_and_a_hang_still_ends():
    clock = Clock(time := FakeTime())
    assert seconds_until_fault(clock, time) is None
    clock.timeout = Account(LIMITS).make_timeout()
    assert seconds_until_fault(clock, time) == ("TLE", pytest.approx(3, abs=0.11))
    clock.timeout.restart()
    found, seconds = seconds_until_fault(clock, time, tick=60)
    assert (found, seconds > 60 * 100) == ("TLE", True)
