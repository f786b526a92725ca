"""A loop that lets a language model play a problem: `python agent.py`.

The model here is a mock, which searches by halves and makes one slip.
"""

from pathlib import Path

import anyio

import asyncquery


async def model(messages):
    """Stand in for a call to a model, which gets the chat so far and gives its next line."""
    await anyio.sleep(0.01)
    if len(messages) == 1:
        return "Let me think."
    low, high = 1, int(messages[0]["content"].split()[-1])
    for asked, told in zip(messages[3::2], messages[4::2]):
        guess = int(asked["content"].split()[1])
        low, high = (low, guess) if told["content"].strip() == "1" else (guess + 1, high)
    return f"? {(low + high) // 2}" if low < high else f"! {low}"


async def play(problem, case):
    async with asyncquery.episode(problem, case, retries=2) as game:
        messages = [{"role": "user", "content": f"{game.statement}\n\n{game.opening}"}]
        while game.report is None:
            line = await model(messages)
            step = await game.step(line)
            reply = step.text if step.error is None else f"That line was taken back: {step.error}"
            messages += [{"role": "assistant", "content": line}, {"role": "user", "content": reply}]
        print(f"{game.report.verdict} after {game.report.queries} queries")


if __name__ == "__main__":
    anyio.run(play, Path(__file__).with_name("guess_number.py"), asyncquery.Case(size=64))
