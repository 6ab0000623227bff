"""Checks a version's prompt and batch with Retell's own SDK: `retell_sdk_driver.py URL KEY AGENT VERSION`."""

import runpy
import sys
from pathlib import Path

import httpx
from retell import Retell


def main(url, key, agent_id, version):
    # Python runs isolated here, so a neighbour cannot be imported.
    shared = runpy.run_path(str(Path(__file__).with_name("sdk_driver.py")))
    checked = shared["checked"]
    http = httpx.Client(event_hooks={"response": [shared["remember"]]})
    client = Retell(api_key=key, base_url=url, http_client=http, _strict_response_validation=True)

    engine = checked(client.agent.retrieve(agent_id, version=version)).response_engine
    owner = engine.to_dict()
    number = int(owner.pop("version"))
    if engine.type == "retell-llm":
        print(checked(client.llm.retrieve(engine.llm_id, version=number)).general_prompt)
    else:
        print(checked(client.conversation_flow.retrieve(engine.conversation_flow_id, version=number)).global_prompt)
    definitions = checked(client.tests.list_test_case_definitions(**owner, limit=1000)).items
    ids = [definition.test_case_definition_id for definition in definitions]
    batch = checked(client.tests.create_batch_test(response_engine=engine.to_dict(), test_case_definition_ids=ids))
    checked(client.tests.get_batch_test(batch.test_case_batch_job_id))
    checked(client.tests.list_test_runs(batch.test_case_batch_job_id, limit=1000))


if __name__ == "__main__":
    main(*sys.argv[1:])
