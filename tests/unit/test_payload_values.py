import dataclasses
import enum
import json
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict, TypeVar
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swfkit import PayloadError
from swfkit.payloads.values import JsonType, same_value

T = TypeVar("T")
OrderId = NewType("OrderId", str)
NOON = datetime(2027, 1, 2, 12, 0, 0, 123456, UTC)


class SummerTime(tzinfo):
    def utcoffset(self, moment):
        return None if moment is None else timedelta(hours=4 <= moment.month <= 10)

    def dst(self, moment):
        return self.utcoffset(moment)


LOCAL_NOON = NOON.replace(tzinfo=SummerTime())


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass
class Line:
    sku: str
    price: Decimal = Decimal(0)


@dataclasses.dataclass
class GiftLine(Line):
    note: str = ""


@dataclasses.dataclass
class Box(Generic[T]):
    item: T


@dataclasses.dataclass
class Tree:
    at: datetime
    children: "list[Tree]"


@dataclasses.dataclass(eq=False)
class NoEquality:
    colour: Colour


@dataclasses.dataclass
class Cents:
    amount: int

    def __post_init__(self):
        assert self.amount >= 0
        self.amount *= 100


@dataclasses.dataclass
class Uncompared:
    extra: Any = dataclasses.field(compare=False)


@dataclasses.dataclass
class Entity:
    id: int
    extra: Any

    def __eq__(self, other):
        return self.id == other.id


@attrs.define
class Parcel:
    weight: float
    _seal: int = 0


class Address(TypedDict):
    city: str
    since: NotRequired[datetime]


class Point(NamedTuple):
    x: int
    y: Any


class Card(msgspec.Struct, tag=True, rename="camel"):
    last_four: str
    seen: datetime | msgspec.UnsetType = msgspec.UNSET


class Cash(msgspec.Struct, tag=True):
    pass


class Customer(pydantic.BaseModel):
    full_name: str = pydantic.Field(alias="fullName")
    balance: Decimal = Decimal(0)
    seen: datetime | None = None


class Account(pydantic.BaseModel):
    owner: Customer
    others: Sequence[Customer] = ()
    tags: frozenset[str] = frozenset()


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


class Renamed(pydantic.BaseModel):
    read: int = pydantic.Field(0, validation_alias="in")
    written: int = pydantic.Field(0, serialization_alias="out")


class Loose(pydantic.BaseModel):
    hidden: int = pydantic.Field(0, exclude=True)
    anything: Any = None
    ratio: float | None = None
    password: pydantic.SecretStr | None = None
    _visits: int = 0
    _lock: Any = pydantic.PrivateAttr(default_factory=threading.Lock)


class VipCustomer(Customer):
    level: int = 1


def visited():
    model = Loose()
    model._visits = 3
    return model


ADA = Customer(fullName="Ada", balance=Decimal("1.10"), seen=NOON)

KEPT = [
    (int, 2**80),
    (float, 0.1 + 0.2),
    (str, 'naïve \x00 "☃" 😀'),
    (bytes, bytes(range(256))),
    (None, None),
    (Decimal, Decimal("12345678901234567890.1234567890")),
    (UUID, UUID(int=7)),
    (date, date(2027, 1, 2)),
    (time, time(1, 2, 3, 4)),
    (timedelta, timedelta(days=-3, microseconds=1)),
    (datetime, NOON),
    (datetime, NOON.replace(tzinfo=None)),
    (datetime, NOON.astimezone(timezone(timedelta(hours=5, minutes=30)))),
    (Colour, Colour.RED),
    (Access, Access.READ | Access.WRITE),
    (Literal["a", "b"], "b"),
    (OrderId, OrderId("1")),
    (Annotated[int, msgspec.Meta(gt=0, title="Count")], 1),
    (tuple[int, str], (1, "a")),
    (frozenset[Colour], frozenset(Colour)),
    (dict[int, list[UUID]], {1: [UUID(int=1)]}),
    (Mapping[date, Decimal], {date.min: Decimal(1)}),
    (int | str | None, "1"),
    (dict[str, object], {"a": [1, None]}),
    (Line, Line("a", Decimal("1.10"))),
    (Box[Line], Box(Line("a"))),
    (Tree, Tree(NOON, [Tree(NOON, [])])),
    (Parcel, Parcel(1.5)),
    (Address, {"city": "Oslo", "since": NOON}),
    (Point, Point(1, [2])),
    (Card, Card("4242")),
    (list[Card | Cash], [Card("4242", NOON), Cash()]),
    (Customer, ADA),
    (Customer | None, ADA),
    (Customer | None, None),
    (dict[str, list[Customer]], {"a": [ADA]}),
    (Box[Customer], Box(ADA)),
    (Account, Account(owner=ADA, others=[ADA], tags={"a", "b"})),
    (Page[Customer], Page[Customer](items=[ADA])),
    (Renamed, Renamed(**{"in": 1, "written": 2})),
    (pydantic.RootModel[list[int]], pydantic.RootModel[list[int]]([1])),
]


@pytest.mark.parametrize(("hint", "value"), KEPT)
def test_a_value_comes_back_as_it_was(hint, value):
    form = JsonType(hint, "the value")
    back = form.decode(form.encode(value))
    assert back == value
    assert type(back) is type(value)


@pytest.mark.parametrize(
    ("hint", "value", "text"),
    [
        (Sequence[int], (1, 2), "[1,2]"),
        (Box[Sequence[int]], Box((1,)), '{"item":[1]}'),
        (float, 1, "1"),
        (Decimal, Decimal("NaN"), '"NaN"'),
        (NoEquality, NoEquality(Colour.RED), '{"colour":"red"}'),
        (Customer, Customer(fullName="A"), '{"fullName":"A","balance":"0","seen":null}'),
        (Page[int], Page(items=[1]), '{"items":[1]}'),
        (Loose, Loose(), '{"anything":null,"ratio":null,"password":null}'),
        (Line, msgspec.Raw('{"sku":"a"}'), '{"sku":"a"}'),
    ],
)
def test_a_value_that_differs_only_as_its_hint_allows_is_sent(hint, value, text):
    assert JsonType(hint, "the value").encode(value) == text


@pytest.mark.parametrize(
    ("hint", "value", "words"),
    [
        (int, "1", "Expected `int`, got `str`"),
        (int, True, "Expected `int`, got `bool`"),
        (str, b"abc", "bytes at `$` would arrive as str"),
        (bytes, "abcd", "str at `$` would arrive as bytes"),
        (str, UUID(int=1), "UUID at `$` would arrive as str"),
        (Decimal, 0.1, "float at `$` would arrive as Decimal"),
        (float, 2**53 + 1, "int at `$` would arrive as float"),
        (float | None, math.nan, "NaN or infinite"),
        (list[Any], [math.inf], "NaN or infinite"),
        (list[str], {"a", "b"}, "set at `$` would arrive as list"),
        (str, "\ud800", "lone surrogate"),
        (Line, GiftLine("a", note="x"), "GiftLine at `$` would arrive as Line"),
        (Line, {"sku": "a"}, "dict at `$` would arrive as Line"),
        (Address, {"city": "Oslo", "street": "x"}, "other keys"),
        (dict[str, Any], {"a": {1: 2}}, "other keys"),
        (dict[str, Any], {"a": (1, 2)}, "tuple at `$[...]` would arrive as list"),
        (Point, Point(1, (2,)), "tuple at `$[1]`"),
        (Box, Box(Decimal(1)), "Decimal at `$.item` would arrive as str. It has no type hint"),
        (Cents, Cents(5), "`$.amount` would arrive with another value"),
        (Parcel, Parcel(1, 2), "`$._seal` would arrive with another value"),
        (Uncompared, Uncompared(NOON), "datetime at `$.extra`"),
        (list[Entity], [Entity(1, NOON)], "datetime at `$[0].extra`"),
        (datetime, LOCAL_NOON, "daylight-saving"),
        (list[Box[datetime | None]], [Box(None), Box(LOCAL_NOON)], "`$[1].item` would lose"),
        (Tree, Tree(NOON, [Tree(LOCAL_NOON, [])]), "`$.children[0].at` would lose"),
        (Address, {"city": "Oslo", "since": LOCAL_NOON}, "daylight-saving"),
        (set[tuple[int, datetime]], {(1, LOCAL_NOON)}, "daylight-saving"),
        (set[datetime], {LOCAL_NOON}, "daylight-saving"),
        (dict[datetime, int], {LOCAL_NOON: 1}, "daylight-saving"),
        (Customer, Customer(fullName="A", seen=LOCAL_NOON), "daylight-saving"),
        (Customer, VipCustomer(fullName="A"), "VipCustomer at `$` would arrive as Customer"),
        (Account, Account(owner=VipCustomer(fullName="A")), "VipCustomer at `$.owner`"),
        (Loose, Loose(hidden=1), "`$.hidden` would arrive with another value"),
        (Loose, Loose(anything=NOON), "datetime at `$.anything`"),
        (Loose, Loose(ratio=math.nan), "NaN or infinite"),
        (Loose, Loose(password="hunter2"), "secret field"),
        (Loose, visited(), "`$._visits`"),
    ],
)
def test_a_value_that_would_come_back_different_is_refused(hint, value, words):
    with pytest.raises(PayloadError, match="Cannot encode the value") as caught:
        JsonType(hint, "the value").encode(value)
    assert words in str(caught.value)


def test_a_bare_any_takes_any_json_form_unless_it_is_exact():
    assert (
        JsonType(Any, "it").encode([Line("a"), ADA, None]).startswith('[{"sku":"a","price":"0"},{"fullName"')
    )
    assert JsonType(Any, "it").encode({1: msgspec.Raw("[null]")}) == '{"1":[null]}'
    with pytest.raises(PayloadError, match="add the hint"):
        JsonType(Any, "it", exact=True).encode(Line("a"))
    for value in ([math.nan], Loose(ratio=math.inf), Loose(password="hunter2"), object()):
        with pytest.raises(PayloadError):
            JsonType(Any, "it").encode(value)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(PayloadError, match="contains itself"):
        JsonType(list, "it").encode(loop)


@pytest.mark.parametrize(
    "hint", [threading.Thread, Box[complex], Iterable[int], Line | Parcel, Customer | Account]
)
def test_a_hint_with_no_json_form_is_refused(hint):
    with pytest.raises(TypeError, match="The type of the order cannot be serialised"):
        JsonType(hint, "the order")


@pytest.mark.parametrize(
    ("hint", "text"),
    [
        (Colour, '"s3cret"'),
        (Box[Literal["a"]], '{"item":"s3cret"}'),
        (Card | Cash, '{"type":"s3cret"}'),
        (Customer, '{"fullName":["s3cret"]}'),
        (Line, '{"sku":"s3cret"'),
        (Cents, '{"amount":-1}'),
        (Any, "[" * 30_000),
        (int, "9" * 30_000),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_undecodable_payload_is_a_payload_error_that_quotes_nothing(hint, text):
    with pytest.raises(PayloadError, match="Cannot decode it") as caught:
        JsonType(hint, "it").decode(text)
    assert "s3cret" not in str(caught.value)


def test_values_without_equality_are_compared_by_their_fields():
    assert same_value({1: NoEquality(Colour.RED)}, {1: NoEquality(Colour.RED)})
    assert not same_value({1: NoEquality(Colour.RED)}, {1: NoEquality(Colour.BLUE)})


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(max_size=3)
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(max_size=1) | st.integers(), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(VALUES)
def test_an_untyped_value_is_sent_exactly_when_json_keeps_it(value):
    try:
        kept = json.loads(json.dumps(value, allow_nan=False)) == value
    except (TypeError, ValueError):
        kept = False
    form = JsonType(Any, "it", exact=True)
    if kept:
        assert repr(form.decode(form.encode(value))) == repr(value)
    else:
        with pytest.raises(PayloadError):
            form.encode(value)


@dataclasses.dataclass(frozen=True)
class Fee:
    cents: int
    currency: str = "EUR"
    waived: bool | None = None


@dataclasses.dataclass
class Bill(Generic[T]):
    fees: T
    previous: "Bill[T] | None" = None
    revision: int = dataclasses.field(default=1, init=False)


class Sealed(msgspec.Struct):
    fee: Fee


class Keyed(TypedDict):
    fee: Fee


@pytest.mark.parametrize(
    ("hint", "form"),
    [
        (Fee, "%s"),
        (list[Fee | None], "[null,%s]"),
        (frozenset[Fee], "[%s]"),
        (dict[str, tuple[int, Fee]], '{"a":[1,%s]}'),
        (Sealed, '{"fee":%s}'),
        (Keyed, '{"fee":%s}'),
        (Bill[Fee], '{"fees":%s,"previous":{"fees":%s,"previous":null,"revision":1},"revision":1}'),
    ],
)
def test_a_default_that_decoding_filled_in_is_passed_on(hint, form):
    typed = JsonType(hint, "x")
    whole = json.loads(form.replace("%s", '{"cents":5,"currency":"EUR","waived":null}'))
    for writer in (typed, JsonType(Any, "x")):
        assert json.loads(writer.encode(typed.decode(form.replace("%s", '{"cents":5}')))) == whole


def test_a_default_that_no_constructor_sets_is_sent():
    assert json.loads(JsonType(Bill[int], "x").encode(Bill(5)))["revision"] == 1
