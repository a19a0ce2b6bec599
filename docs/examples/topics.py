"""Print Iggy's topics as they come and go. Usage: topics.py nats://localhost:4222"""
import asyncio
import json
import sys

import nats


async def main(url):
    connection = await nats.connect(url)
    bucket = await connection.jetstream().key_value("iggy_metadata")
    async for entry in await bucket.watch("streams.*.topics.*"):
        if entry is None:  # marks the end of what was there at the start
            continue
        if entry.operation in ("DEL", "PURGE"):
            print("gone", entry.key, flush=True)
        else:
            print("topic", entry.key, json.dumps(json.loads(entry.value)["name"]), flush=True)


asyncio.run(main(sys.argv[1]))
