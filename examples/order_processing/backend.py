"""Stand-ins for a payment provider and a warehouse.

An activity can run more than once, and one that timed out may still be running. So each call here is
safe to repeat, and a voided order can no longer be charged. Ask the same of the real ones.
"""

from dataclasses import dataclass, field


@dataclass
class Backend:
    charged: dict[int, int] = field(default_factory=dict)
    refunds: list[int] = field(default_factory=list)
    voided: set[int] = field(default_factory=set)
    packed: dict[int, set[str]] = field(default_factory=dict)
    shipped: set[int] = field(default_factory=set)
    recorded: set[int] = field(default_factory=set)

    def charge(self, order_id: int, cents: int) -> None:
        if order_id not in self.voided:
            self.charged[order_id] = cents

    def void(self, order_id: int) -> None:
        self.voided.add(order_id)
        if self.charged.pop(order_id, None) is not None:
            self.refunds.append(order_id)
