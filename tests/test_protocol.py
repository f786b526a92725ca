"""What solvers say, and how they read replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asyncquery import Message, lines, row
from asyncquery._core.errors import Fault
from asyncquery._core.peer import LineBuffer
from asyncquery._protocol.inbox import BadReply, Hangup, Inbox
from asyncquery._protocol.shapes import format_line, lay_out, parse_token

SCALARS = {
    int: st.integers(),
    float: st.floats(allow_nan=False, allow_infinity=False),
    str: st.text("abcXYZ<=é", min_size=1, max_size=5),
}
scalars = st.sampled_from(list(SCALARS))


@st.composite
def shaped_values(draw):
    item, other = draw(scalars), draw(scalars)
    items = draw(st.lists(SCALARS[item], max_size=4))
    pairs = draw(st.lists(st.tuples(SCALARS[item], SCALARS[other]), max_size=4))
    one = draw(SCALARS[other])
    return draw(
        st.sampled_from(
            [
                (other, one),
                (row(item), items),
                ((other, row(item, int), other), (one, items, one)),
                (row(item, len(items)), items),
                ((other, row(item)), (one, items)),
                (lines((item, other)), pairs),
                (lines(item, len(items)), items),
                ((other, lines(item), other), (one, items, one)),
            ]
        )
    )


def read(shape, *pieces, inbox=None):
    inbox = inbox or Inbox()
    reader = inbox.read(shape)
    try:
        for piece in (*pieces, b""):
            next(reader)
            inbox.take(piece)
        next(reader)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("it is still hungry")


def in_pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


@given(shaped_values(), st.integers(1, 9), st.sampled_from([b"\n", b"\r\n", b" \n"]))
def test_a_value_reads_back_however_its_bytes_arrive(shaped, size, ending):
    shape, value = shaped
    assert read(shape, *in_pieces(lay_out(shape, value).replace(b"\n", ending), size)) == value


def test_a_solver_reads_across_lines():
    assert read((int, row(int, 3)), b"3\n\n4 5\n6") == (3, [4, 5, 6])


def test_lists_are_spread_out():
    assert format_line(("!", [1, (2, 3)], range(2), b"x", 1.5)) == b"! 1 2 3 0 1 x 1.5\n"


@pytest.mark.parametrize(
    ("kind", "token"),
    [(int, b"1_0"), (int, b"1.0"), (int, b"--1"), (int, "\u0663".encode()), (int, b"9" * 5000)]
    + [(float, token) for token in (b"nan", b"inf", b"1e999", b"1_0", b".")]
    + [(str, b"\xff")],
)
def test_tokens_that_python_would_take_are_refused(kind, token):
    with pytest.raises(ValueError):
        parse_token(kind, token)


def test_a_bad_reply_is_quoted():
    with pytest.raises(BadReply, match="'abc' is not an integer"):
        read(int, b"abc\n")


def test_only_a_farewell_alone_on_its_line_ends_the_solver():
    inbox = Inbox()
    inbox.stop_on(-1)
    assert read((int, int), b"-1 4\n", inbox=inbox) == (-1, 4)
    with pytest.raises(Hangup):
        read(int, b"-1\r\n", inbox=inbox)


@given(st.sampled_from([b"7", b"007", b"-1", b"0", b"1 2", b" 3", b"4\r", b"9" * 30, b"x", b""]))
def test_the_fast_route_for_a_number_agrees_with_the_plain_one(line):
    def outcome(is_fast):
        inbox = Inbox()
        inbox.stop_on(0)
        inbox.feed(line + b"\n5\n")
        try:
            number = inbox.plain_number() if is_fast else None
            return read(int, inbox=inbox) if number is None else number
        except (BadReply, Hangup) as error:
            return type(error)

    assert outcome(True) == outcome(False)


@pytest.mark.parametrize("arguments", [("a b",), ("?", list), ("?", lines(int)), (5,)])
def test_a_bad_message_is_refused_where_it_is_declared(arguments):
    with pytest.raises(TypeError):
        Message(*arguments)


@given(st.lists(st.integers(0, 12), max_size=6), st.integers(1, 30))
def test_a_long_line_is_met_at_the_same_place_however_the_bytes_arrive(lengths, size):
    buffer = LineBuffer(max_line=8)
    for piece in in_pieces(b"".join(b"x" * length + b"\n" for length in lengths), size):
        buffer.feed(piece)
    first_long = next((place for place, length in enumerate(lengths) if length > 8), None)
    assert list(map(len, buffer.lines)) == lengths[:first_long]
    if first_long is not None:
        with pytest.raises(Fault):
            buffer.check()
