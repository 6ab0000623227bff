"""The container action, a real Mastra server, and a real Gitea that guards its main branch."""

from tests.real.gitea_world import OnGitea
from tests.real.mastra import AGENT_ID
from tests.real.scripted_model import WRONG, Case
from tests.support.engine import Container, require_engine

FILE = "prompt.md"


def test_a_wrong_answer_blocks_the_merge_until_it_is_fixed(real, gitea, mastra):
    require_engine()
    world = real("", "mastra")
    forge = OnGitea(world, gitea)
    forge.repository.protect("evals")
    dataset = mastra.create_dataset([Case("Opening hours"), Case("Refund window", needs_instruction="30 days")])
    inputs = {"base_url": mastra.url, "api_key": mastra.key, "agent_id": AGENT_ID, "suite_id": dataset}

    def check():
        forge.start("pull_request", "edit")
        return Container(world, **inputs, instructions_file=FILE, status_context="evals").finish()

    def push(prompt):
        mastra.set_instructions(prompt)
        forge.commit("edit", {world.write(FILE, prompt): prompt})

    push("Be brief.")
    number = forge.open_pull("edit")
    assert check().outcome == (1, "fail", "below-threshold")
    [red] = forge.repository.comments(number)
    assert "### ❌" in red["body"] and "Refund window" in red["body"] and WRONG in red["body"]
    refusal = forge.repository.try_merge(number)
    assert refusal.status_code == 405 and "status checks" in refusal.text

    push("Be brief. Returns are free for 30 days.")
    assert check().outcome == (0, "pass", "threshold-met")
    [green] = forge.repository.comments(number)
    assert green["id"] == red["id"] and "### ✅" in green["body"]
    assert forge.repository.try_merge(number).status_code == 200
