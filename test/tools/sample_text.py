"""Templates for all the text in the sample run: an addition task and two kinds of prose."""

import random
from dataclasses import dataclass

Row = dict[str, str]

# Renders a conversation exactly as the task appears in pre-training, so that chat rows and
# plain rows give the same tokens.
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{% if message.role == 'user' %}{{ 'Question: ' + message.content + '\\n' }}"
    "{% elif message.role == 'assistant' %}{{ 'Answer: ' + message.content + eos_token }}"
    "{% else %}{{ message.content + '\\n' }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ 'Answer:' }}{% endif %}"
)

OPERANDS = range(1, 13)
QUESTIONS = ["What is {a} + {b}?", "Add {a} and {b}.", "How much is {a} plus {b}?"]
EQUATION = " {a} + {b} = {total}."
ANSWERS = [EQUATION, " The sum is {total}.", " That makes {total}.", " I think it is {total}."]
# Pre-training gets many sums wrong, which leaves GRPO something to improve.
PRETRAINING_ACCURACY = 0.55


@dataclass(frozen=True)
class Problem:
    a: int
    b: int
    question: str

    @property
    def total(self) -> int:
        return self.a + self.b

    @property
    def prompt(self) -> str:
        return f"Question: {self.question.format(a=self.a, b=self.b)}\nAnswer:"

    def row(self, answer: str, error: int = 0) -> Row:
        response = answer.format(a=self.a, b=self.b, total=self.total + error)
        return {"prompt": self.prompt, "response": response}


def split_problems(rng: random.Random, held_out: int) -> tuple[list[Problem], list[Problem]]:
    """Return training and held-out problems.

    A held-out prompt is never trained on, but its sum is, in other words: a model this small
    memorises the table rather than learning to add.
    """
    pairs = [(a, b) for a in OPERANDS for b in OPERANDS]
    test = [Problem(a, b, rng.choice(QUESTIONS)) for a, b in rng.sample(pairs, held_out)]
    problems = [Problem(a, b, question) for a, b in pairs for question in QUESTIONS]
    return [problem for problem in problems if problem not in test], test


def noisy_addition(rng: random.Random, problems: list[Problem]) -> Row:
    error = 0 if rng.random() < PRETRAINING_ACCURACY else rng.choice([-2, -1, 1, 2])
    return rng.choice(problems).row(rng.choice(ANSWERS), error)


def story(rng: random.Random) -> Row:
    hero, friend = rng.sample(["fox", "hen", "goat", "mouse", "crow", "frog", "cat", "bear"], 2)
    mood = rng.choice(["small", "sleepy", "brave", "young", "quiet"])
    home, place = rng.sample(["river", "mill", "barn", "hill", "pond", "wood"], 2)
    thing = rng.choice(["key", "bell", "hat", "stone", "spoon", "map"])
    colour = rng.choice(["red", "blue", "green", "white"])
    middle = rng.choice(
        [
            f"One day the {hero} found a {colour} {thing} near the {place}.",
            f"The {hero} went to the {place} to look for a {colour} {thing}.",
            f"At night a {colour} {thing} fell into the {place}.",
        ]
    )
    end = rng.choice(
        [
            f"The {friend} took the {thing} and ran home.",
            f"The {hero} gave the {thing} to the {friend}.",
            f"That is how the {hero} met the {friend}.",
            f"I think the {friend} still has the {thing}.",
        ]
    )
    return {"prompt": f"A {mood} {hero} lived by the {home}.", "response": f" {middle} {end}"}


def weather_report(rng: random.Random) -> Row:
    day = rng.choice(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"])
    area = rng.choice(["coast", "valley", "city", "islands", "plain"])
    sky, low, high, advice = rng.choice(
        [
            ("sun", 18, 29, "Take a hat."),
            ("rain", 8, 17, "Take a coat."),
            ("fog", 4, 12, "Drive with care."),
            ("snow", 0, 3, "Stay at home."),
        ]
    )
    time = rng.choice(["morning", "afternoon", "evening"])
    degrees = rng.randint(low, high)
    wind = rng.choice(["light", "fresh", "strong"])
    direction = rng.choice(["north", "south", "east", "west"])
    # Digits are shared with the task, so GRPO has a way to disturb this text.
    temperature = rng.choice([f"The high is {degrees}.", f"It will reach {degrees} degrees."])
    return {
        "prompt": f"Weather for the {area} on {day}:",
        "response": (
            f" Expect {sky} in the {time}. {temperature}"
            f" A {wind} wind blows from the {direction}. {advice}"
        ),
    }
