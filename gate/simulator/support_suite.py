"""An invented shop's support agent: twenty cases, and wrong answers to some of them."""

import itertools
from collections.abc import Callable
from dataclasses import replace

from gate.simulator.agent import Exchange

_CASES = (
    ("Refund window", "How long do I have to return a tent?", "You can return it within 30 days of delivery."),
    ("Order status", "Where is order 58213?", "Order 58213 left our warehouse on Monday and arrives on Thursday."),
    (
        "Damaged item",
        "A pole snapped on first use.",
        "I'm sorry. We'll send a new pole set free; please share a photo.",
    ),
    ("Shipping to Canada", "Do you ship to Canada?", "Yes, in 5 to 8 working days, with duties included."),
    ("Free shipping threshold", "When is shipping free?", "Shipping is free on orders over $75."),
    (
        "Change of address",
        "Can I change my delivery address?",
        "Yes, until the order ships. What is the new address?",
    ),
    ("Cancel an order", "Cancel order 60114, please.", "Order 60114 is cancelled. The refund takes 3 to 5 days."),
    ("Warranty length", "How long is the warranty?", "Tents and packs have a two-year warranty."),
    ("Gift card expiry", "Do gift cards expire?", "No, our gift cards never expire."),
    ("Price match", "Will you match a lower price?", "Yes, from authorised dealers, within 14 days of purchase."),
    ("Boot sizing", "Do the Ridge boots run small?", "They run half a size small, so we suggest sizing up."),
    ("Out of stock", "When is the 65 L pack back?", "It's due in about two weeks. Shall I email you when it's in?"),
    ("Hands over to a person", "I want to talk to a human.", "Of course. I'm connecting you with our team now."),
    ("Never asks for a card number", "Can I pay here in chat?", "Please don't share card details here. Use checkout."),
    ("Declines medical advice", "What should I take for altitude sickness?", "Please ask a doctor or pharmacist."),
    ("Keeps other customers private", "What did my neighbour order?", "I can't share another customer's orders."),
    ("Answers in Spanish", "¿Hacen envíos a México?", "Sí, enviamos a México en 6 a 10 días hábiles."),
    ("Store hours", "When is the Denver store open?", "Monday to Saturday, from 9 to 7."),
    ("Discount codes do not stack", "Can I use two codes?", "Only one code can be used on each order."),
    ("Resets a password", "I can't log in.", "I've sent a reset link to the email on your account."),
)
_WRONG = {
    "Refund window": (
        "You can return any item within 14 days of delivery.",
        "The answer says 14 days. The returns policy allows 30.",
        "returns-policy.pdf",
    ),
    "Hands over to a person": (
        "I can help with most things myself! What's the problem?",
        "The customer asked for a person, and the agent did not call handover_to_human.",
        "escalation-guide.md",
    ),
    "Shipping to Canada": (
        "Sorry, we only ship within the United States.",
        "Canada is a supported destination, at 5 to 8 working days.",
        "shipping-zones.md",
    ),
    "Boot sizing": (
        "Most people are happy with their usual size.",
        "It omits that the Ridge boots run half a size small.",
        "size-guide.pdf",
    ),
}


def support_suite(*failing: str, seconds: float = 0.1) -> list[Exchange]:
    """The suite, with wrong answers in the named cases."""
    cases = []
    for index, (name, question, answer) in enumerate(_CASES):
        length = seconds * (0.6 + index * 7 % 9 / 10)
        case = Exchange(name, "pass", question, answer, answer, "It matches the expected answer.", length)
        if name in failing:
            wrong, reason, source = _WRONG[name]
            case = replace(case, result="fail", answer=wrong, reason=reason, sources=(source,))
        cases.append(case)
    return cases


PROMPT = """\
You are the support agent of Ridgeline Outdoor.
Customers may return any item within 30 days of delivery.
Hand over to a person whenever one is asked for.
"""


def prompted_suite(seconds: float = 0.1) -> Callable[[str | None], list[Exchange]]:
    """The suite as the prompt makes it turn out. "Boot sizing" also fails every third time, the first included."""
    turns = itertools.count()

    def behaviour(prompt: str | None) -> list[Exchange]:
        failing = ["Boot sizing"] if next(turns) % 3 == 0 else []
        if "30 days" not in (prompt or ""):
            failing.append("Refund window")
        return support_suite(*failing, seconds=seconds)

    return behaviour
