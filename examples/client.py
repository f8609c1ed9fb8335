"""Start a debate on a server, and print each answer as it comes. Set HEMICYCLE_URL and HEMICYCLE_TOKEN first."""

import asyncio

import hemicycle


async def main() -> None:
    async with hemicycle.Client() as client:
        debate = await client.create("Is 91 a prime number?", choices=["yes", "no"], no_tools=True, budget=2.0)
        async for event in client.watch(debate.id):
            if event.type == "turn_end" and event.position:
                print(f"{event.participant_id} says {event.position.answer}")
        debate = await client.get(debate.id)

    if debate.verdict:
        print("Answer:", debate.verdict.answer)
    else:
        print("No verdict:", debate.error)


asyncio.run(main())
