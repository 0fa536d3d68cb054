"""Drives corecrux-client against the server at CRUX_BASE_URL, then buries its receipts under newer ones."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from corecrux_client import CoreCruxClient, CoreCruxError, StoreFact

URL = os.environ["CRUX_BASE_URL"]
TOKEN = Path(os.environ["CRUX_TOKEN_FILE"]).read_text()
ENTITY = "repo:café/site"


def stores_and_recalls(crux: CoreCruxClient) -> None:
    assert crux.healthz()["ok"] and crux.readyz()["ok"]
    assert crux.version()["capabilities"]["context_surface"]["enabled"]

    first = crux.store_fact(StoreFact(entity=ENTITY, key="deploys", value="Any weekday."))
    second, other = crux.store_facts(
        [
            StoreFact(entity=ENTITY, key="deploys", value="Never on a Friday."),
            StoreFact(entity="team:web", key="freeze", value="No releases in Ventôse.", confidence=0.9),
        ]
    )
    assert (second.version, second.supersedes) == (2, first.fact_id)
    assert crux.get_fact(other.fact_id) == other and crux.get_fact("f_0") is None
    assert crux.get_facts_by_entity(ENTITY) == [first, second]
    assert crux.query_facts("ventôse").facts == [other]

    for bundle in (crux.context(entity=ENTITY, query="ventôse"), crux.post_context(entity=ENTITY, query="ventôse")):
        assert [fact["value"] for fact in bundle["sections"][0]["facts"]] == [second.value, other.value]
    assert crux.context(entity=ENTITY, token_budget=1)["budget"]["dropped"][0]["count"] == 1


def needs_a_token() -> None:
    try:
        CoreCruxClient(URL).context(entity=ENTITY)
    except CoreCruxError as error:
        assert error.status_code == 401
    else:
        raise AssertionError("context was given without a token")


def mint(count: int) -> None:
    draft = {"kind": "model_invocation", "invocation_id": "filler", "prompt_hash": "sha256:00"}
    with httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as http, ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: http.post(f"{URL}/v1/mediation/receipts", json=draft), range(count))
        assert {reply.status_code for reply in replies} == {201}


stores_and_recalls(CoreCruxClient(URL, token=TOKEN))
needs_a_token()
print("corecrux-client stores facts and reads context")
mint(2100)
