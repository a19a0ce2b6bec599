"""Reads the log through Apache Iggy's own SDK, and prints what the SDK made of each page as a line of JSON.

Usage: sdk.py URL USERNAME SECRET START, where an empty USERNAME makes SECRET a personal access token,
and START is earliest, current or a cursor.
"""

import asyncio
import json
import os
import sys

import apache_iggy as iggy

Start, Status = iggy.MetadataChangeStart, iggy.MetadataChangeStatus


def describe(record):
    actor = record.actor_user_id
    reason = getattr(record.change, "reason", "")
    return f"{record.op} {record.ordinal} {record.checksum:032x} {record.group} {record.kind} {'' if actor is None else actor} {reason}"


async def read(url, username, secret, start):
    client = iggy.IggyClient(iggy.HttpConfig(api_url=url, retries=0))
    if username:
        await client.login_user(username, secret)
    else:
        await client.login_with_personal_access_token(secret)
    named = {"earliest": Start.Earliest(), "current": Start.Current()}
    place = named[start] if start in named else Start.After(iggy.MetadataChangeCursor.parse(start))
    while True:
        page = await client.get_metadata_changes(place, limit=1000)
        print(json.dumps({
            "status": str(page.status),
            "entries": [describe(r) for r in page.records] + [str(item.group) for item in page.items],
        }))
        if page.status == Status.Behind and start == "current" and page.log_id is not None:
            continue
        if not page.has_more:
            return
        place = Start.Current(page.current_page_token) if start == "current" else Start.After(page.next)


asyncio.run(read(*sys.argv[1:]))

# Python's shutdown aborts the process if a thread of the SDK is still handing over the last answer, so skip it.
sys.stdout.flush()
os._exit(0)
