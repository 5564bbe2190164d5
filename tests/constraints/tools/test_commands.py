import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples/tools"
SHOP = ("--tools", EXAMPLES / "shop.json")


def test_a_real_model_calls_the_tool_that_is_named(cli, tiny):
    result = cli("-m", tiny, *SHOP, "--tool-choice", "order_status", "Where is order B-2041?")
    (call,) = json.loads(result.stdout)["tool_calls"]
    assert call["function"]["name"] == "order_status"
    assert list(json.loads(call["function"]["arguments"])) == ["order"]


def test_a_mask_leaves_the_prompt_as_it_was(cli, hybrid):
    command = ("-m", hybrid, *SHOP, "--messages", EXAMPLES / "conversation.json", "--show-prompt")
    prompt = cli(*command).stdout
    assert "In Leeds, due on Friday." in prompt
    assert cli(*command, "--allow-tool", "get_*", "--tool-choice", "required").stdout == prompt


def test_an_agent_gets_each_answer_before_it_sends_the_next_line(hybrid):
    options = ("--tool-choice", "order_cancel", "--tool-format", "mcp")
    command = [sys.executable, "-m", "structgen", "batch", "-", "--lines", "-m", hybrid, *SHOP]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, *options], text=True, **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        for line in [*(EXAMPLES / "conversations.jsonl").read_text().splitlines(), "[WARN] plain"]:
            assert [call["name"] for call in ask(line)["value"]] == ["order_cancel"]
        assert ask('[{"role": "user"')["error"]["kind"] == "unreadable"
        assert ask('[{"role": "assistant", "content": "Hi."}]')["error"]["kind"] == "empty"
        process.communicate()
    assert process.returncode == 1


def test_check_takes_a_message_as_run_prints_it(cli):
    def message(order):
        function = {"name": "order_status", "arguments": json.dumps({"order": order})}
        return json.dumps({"role": "assistant", "tool_calls": [{"function": function}]})

    assert cli("check", *SHOP, stdin=message("B-2041")).returncode == 0
    refused = cli("check", *SHOP, stdin=message("2041"))
    assert refused.returncode == 1
    assert "In call 1, to order_status, /order must match" in refused.stderr
