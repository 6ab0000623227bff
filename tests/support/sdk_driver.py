"""Drives a stand-in with its vendor's own SDK, in the SDKs' environment: `sdk_driver.py SCRIPT URL KEY AGENT`.

The SDKs' clients accept almost any reply, so each raw reply is also checked here against the SDK's model: for
required fields, for keys under their exact wire names, and for membership in each enum.
"""

import copy
import sys
import types
import typing

import httpx
import pydantic

CHANGE = "Offer refunds for 30 days."
replies = []


def remember(response):
    response.read()
    replies.append(response.json())


def conforms(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return conforms(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        # Fern writes an enum as Union[Literal[...], Any].
        is_enum = any(typing.get_origin(option) is typing.Literal for option in arguments)
        return any(conforms(value, option) for option in arguments if not (is_enum and option is typing.Any))
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        fields = {field.alias or name: field for name, field in kind.model_fields.items()}
        required = {name for name, field in fields.items() if field.is_required()}
        if not isinstance(value, dict) or not required <= value.keys() <= fields.keys():
            return False
        return all(conforms(item, fields[name].annotation) for name, item in value.items())
    return (value is None) == (kind is type(None)) or kind in (typing.Any, object)


def checked(result):
    raw = replies[-1]
    pairs = zip(raw, result, strict=True) if isinstance(result, list) else [(raw, result)]
    for value, parsed in pairs:
        type(parsed).model_validate(value)
        assert conforms(value, type(parsed)), f"not a {type(parsed).__name__}: {value}"
    return result


def elevenlabs(http, url, key, agent_id):
    from elevenlabs import ElevenLabs, SingleTestRunRequestModel

    ai = ElevenLabs(api_key=key, base_url=url, httpx_client=http).conversational_ai
    branch = checked(ai.agents.branches.list(agent_id, limit=100, page=1)).results[1].id
    attached = checked(ai.agents.get(agent_id, branch_id=branch)).platform_settings.testing.attached_tests
    tests = [SingleTestRunRequestModel(test_id=test.test_id) for test in attached]
    run = checked(ai.agents.run_tests(agent_id, tests=tests, branch_id=branch))
    statuses = [test.status for test in checked(ai.tests.invocations.get(run.id)).test_runs]
    ai.tests.invocations.cancel(run.id)
    assert checked(ai.tests.invocations.get(run.id)).cancelled
    return statuses


def elevenlabs_change(http, url, key, agent_id):
    """Tests in a folder, run twice with an override."""
    from elevenlabs import AdhocAgentConfigOverrideForTestRequestModel, ElevenLabs, SingleTestRunRequestModel

    ai = ElevenLabs(api_key=key, base_url=url, httpx_client=http).conversational_ai
    [folder] = checked(ai.agents.get(agent_id)).platform_settings.testing.attached_tests
    config = copy.deepcopy(replies[-1]["conversation_config"])
    config["agent"]["prompt"]["prompt"] = CHANGE
    del config["agent"]["prompt"]["tools"]
    override = {"conversation_config": config, "platform_settings": {}}
    assert conforms(override, AdhocAgentConfigOverrideForTestRequestModel)
    listing = {"parent_folder_id": folder.test_id, "page_size": 100}
    first = checked(ai.tests.list(**listing))
    entries = first.tests + checked(ai.tests.list(**listing, cursor=first.next_cursor)).tests
    [inner] = checked(ai.tests.list(**listing, types="folder")).tests
    for kind in (None, "folder"):
        entries += checked(ai.tests.list(parent_folder_id=inner.id, page_size=100, types=kind)).tests
    tests = [SingleTestRunRequestModel(test_id=entry.id) for entry in entries]
    run = checked(ai.agents.run_tests(agent_id, tests=tests, agent_config_override=override, repeat_count=2))
    run = checked(ai.tests.invocations.get(run.id))
    assert run.ran_against_draft and run.version_id
    return [test.status for test in run.test_runs]


def retell(http, url, key, agent_id):
    from retell import Retell

    client = Retell(api_key=key, base_url=url, http_client=http, _strict_response_validation=True)

    def pages(fetch, *arguments, **query):
        page = checked(fetch(*arguments, **query))
        more = page.has_more and pages(fetch, *arguments, **query | {"pagination_key": page.pagination_key})
        return page.items + (more or [])

    engine = checked(client.agent.retrieve(agent_id, version=2)).response_engine
    definitions = pages(client.tests.list_test_case_definitions, type=engine.type, llm_id=engine.llm_id, limit=1000)
    ids = [definition.test_case_definition_id for definition in definitions]
    batch = checked(client.tests.create_batch_test(response_engine=engine.to_dict(), test_case_definition_ids=ids))
    checked(client.tests.get_batch_test(batch.test_case_batch_job_id))
    return [job.status for job in pages(client.tests.list_test_runs, batch.test_case_batch_job_id, limit=1000)]


def vapi(http, url, key, agent_id):
    from vapi import SimulationRunTransportConfiguration, Vapi
    from vapi.simulation_runs import types as dto

    client = Vapi(token=key, base_url=url, httpx_client=http)
    runs = client.simulation_runs
    suite = checked(client.simulation_suites.simulation_suite_controller_find_one("suite_1"))
    run = checked(
        runs.simulation_run_controller_create(
            simulations=[dto.CreateSimulationRunDtoSimulationsItem_SimulationSuite(simulation_suite_id=suite.id)],
            target=dto.CreateSimulationRunDtoTarget_Assistant(assistant_id=agent_id),
            transport=SimulationRunTransportConfiguration(provider="vapi.webchat"),
        )
    )
    checked(runs.simulation_run_controller_find_one(run.id))
    items = checked(runs.simulation_run_controller_find_items(run.id, page=1, limit=1000))
    checked(runs.simulation_run_controller_cancel_group(run.id))
    checked(runs.simulation_run_controller_find_items(run.id, page=1, limit=1000))
    return [item.status for item in items]


def vapi_change(http, url, key, agent_id):
    """An inline assistant, run twice."""
    from vapi import CreateAssistantDto, SimulationRunTransportConfiguration, Vapi
    from vapi.simulation_runs import types as dto

    client = Vapi(token=key, base_url=url, httpx_client=http)
    runs = client.simulation_runs
    suite = checked(client.simulation_suites.simulation_suite_controller_find_one("suite_1"))
    checked(client.assistants.get(agent_id))
    writable = {field.alias or name for name, field in CreateAssistantDto.model_fields.items()}
    assistant = {name: value for name, value in replies[-1].items() if name in writable}
    assistant["model"]["messages"][0]["content"] = CHANGE
    assistant["serverMessages"] = [
        "function-call",
        "tool-calls",
        "transfer-destination-request",
        "handoff-destination-request",
    ]
    assert conforms(assistant, CreateAssistantDto)
    run = checked(
        runs.simulation_run_controller_create(
            simulations=[dto.CreateSimulationRunDtoSimulationsItem_SimulationSuite(simulation_suite_id=suite.id)],
            target=dto.CreateSimulationRunDtoTarget_Assistant(assistant=CreateAssistantDto.model_validate(assistant)),
            transport=SimulationRunTransportConfiguration(provider="vapi.webchat"),
            iterations=2,
        )
    )
    checked(runs.simulation_run_controller_find_one(run.id))
    return [item.status for item in checked(runs.simulation_run_controller_find_items(run.id, page=1, limit=1000))]


if __name__ == "__main__":
    script, *arguments = sys.argv[1:]
    drive = {each.__name__: each for each in (elevenlabs, elevenlabs_change, retell, vapi, vapi_change)}[script]
    print(*drive(httpx.Client(event_hooks={"response": [remember]}), *arguments))
