"""The declarations that the client and command line tests share. Tests make the decisions by hand."""

from dataclasses import dataclass, field

import msgspec

import swfkit

app = swfkit.App(domain="shop", task_list="orders")


@dataclass
class Line:
    sku: str
    count: int = 1


@dataclass
class Order:
    number: int
    lines: list[Line] = field(default_factory=list)


@dataclass
class Receipt:
    total: int


class Wrapping(msgspec.Struct, omit_defaults=True):
    layers: int = 1


note = swfkit.Signal[str]("Note")
add = swfkit.Signal[Line]("Add")
wrap = swfkit.Signal[Wrapping]("Wrap")
finish = swfkit.Signal[None]("Finish")
quote = swfkit.Request[Line, Receipt]("Quote")


@app.workflow
async def order(order: Order, express: bool = False) -> Receipt: ...


@app.workflow(converter=swfkit.Text)
async def legacy(text: str) -> str: ...


@app.workflow_stub
async def elsewhere() -> None: ...


@app.activity(task_list="warehouse")
async def ship(order: Order) -> Receipt: ...
