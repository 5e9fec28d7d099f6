"""Random programs, each with a seed for the order of its events."""

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.programs.player import play

small = st.integers(0, 1)
leaves = st.one_of(
    st.tuples(st.just("activity"), small, st.sampled_from(["wait", "wait", "try", "abandon"])),
    st.tuples(st.just("activity"), small, st.just("wait")),
    st.tuples(st.just("local"), small),
    st.tuples(st.sampled_from(["sleep", "wait_for_handle", "handles"]), st.integers(2, 6)),
    st.tuples(st.sampled_from(["receive", "drain", "random", "cancel_on"])),
)
MANY = ["sequence", "gather", "group", "race", "as_completed", "semaphore", "leftover"]
ONE = ["timeout", "wait_for", "protect", "child", "saga"]


def compound(inner):
    many = st.tuples(st.sampled_from(MANY), st.lists(inner, min_size=2, max_size=4))
    return many | st.tuples(st.sampled_from(ONE), inner)


programs = compound(compound(leaves) | compound(leaves | compound(leaves)))


def record(count, start=1):
    """Play `count` programs with every run cached."""
    recordings = []

    @seed(start)
    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs, st.integers(0, 2**32))
    def each(node, order):
        recordings.append(play(node, order, cache=100))

    each()
    return recordings
