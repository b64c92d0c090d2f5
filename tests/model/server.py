"""A model that follows a script, behind Anthropic's Messages API and OpenAI's Chat Completions and Responses APIs.

Usage: server.py SCRIPT LOG. It prints its port, and appends each request to LOG. SCRIPT is a list of steps, one for
each request that offers tools; the last repeats. A step has any of:

    text      the reply, in which $PLACE is the culprit of the latest tool result
    calls     [name, arguments] pairs
    tokens    the input tokens to report
    status    an HTTP error to answer with, beside `headers`, and `error` as its type
    ends      "cut" closes the stream early, "hang" never ends it, and anything else is an error event's type
"""

import json
import re
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
STEPS: list[Json] = json.loads(Path(sys.argv[1]).read_text())
MODEL = "scripted-1"


def pieces(step: Json) -> list[str]:
    return re.findall(r"\s*\S+", step.get("text", ""))


def messages(step: Json) -> Iterator[Json]:
    usage = {"input_tokens": step.get("tokens", 100), "output_tokens": 0}
    start = {"id": f"msg_{step['id']}", "type": "message", "role": "assistant", "model": step["model"], "content": []}
    yield {"type": "message_start", "message": start | {"usage": usage}}
    text = [{"type": "text_delta", "text": piece} for piece in pieces(step)]
    blocks: list[tuple[Json, list[Json]]] = [({"type": "text", "text": ""}, text)] if text else []
    for call in step["calls"]:
        use = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": call["arguments"]}]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if step["calls"] else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def completions(step: Json) -> Iterator[Json | str]:
    for piece in pieces(step):
        yield {"model": MODEL, "choices": [{"delta": {"content": piece}}]}
    for index, call in enumerate(step["calls"]):
        function = {"name": call["name"], "arguments": call["arguments"]}
        delta = {"tool_calls": [{"index": index, "id": call["id"], "type": "function", "function": function}]}
        yield {"model": MODEL, "choices": [{"delta": delta}]}
    yield {"choices": [{"delta": {}, "finish_reason": "tool_calls" if step["calls"] else "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": step.get("tokens", 100), "completion_tokens": 10}}
    yield "[DONE]"


def responses(step: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {"id": step["id"]}}
    if text := step.get("text"):
        content = [{"type": "output_text", "text": text}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{step['id']}", "content": content}
        yield {"type": "response.output_item.done", "item": item}
    for call in step["calls"]:
        yield {"type": "response.output_item.done", "item": call | {"type": "function_call", "call_id": call["id"]}}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {"id": step["id"], "usage": usage}}


def as_offered(name: str, tools: list[Json]) -> Json:
    """The commands put a tool's server before its name, or around it."""
    for tool in tools:
        if any(inner["name"] == name for inner in tool.get("tools", [])):
            return {"name": name, "namespace": tool["name"]}
        if tool.get("name", "").endswith(f"__{name}"):
            return {"name": tool["name"]}
    return {"name": name}


class Handler(BaseHTTPRequestHandler):
    requests = 0

    def next_step(self, request: Json, raw: str) -> Json:
        tools = request.get("tools", [])
        step = (STEPS.pop(0) if len(STEPS) > 1 else STEPS[0]) if tools else {"text": "Nothing."}
        Handler.requests += 1
        culprits = re.findall(r'"culprit":\{([^}]*)\}', raw.replace("\\", ""))
        culprit = json.loads("{" + culprits[-1] + "}") if culprits else {}
        calls = [
            as_offered(name, tools) | {"id": f"call_{self.requests}_{index}", "arguments": json.dumps(arguments)}
            for index, (name, arguments) in enumerate(step.get("calls", []))
        ]
        text = step.get("text", "").replace("$PLACE", f"{culprit.get('file')}:{culprit.get('line')}")
        return {"model": MODEL} | step | {"id": f"r{self.requests}", "calls": calls, "text": text}

    def send_event(self, event: Json | str) -> None:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request, key = json.loads(raw), self.headers["x-api-key"] or self.headers["Authorization"]
        with Path(sys.argv[2]).open("a") as log:
            print(json.dumps({"path": self.path, "key": key, "body": request}), file=log)
        step = self.next_step(request, raw)
        self.send_response(step.get("status", 200))
        for name, value in ({"Content-Type": "text/event-stream"} | step.get("headers", {})).items():
            self.send_header(name, value)
        self.end_headers()
        if "status" in step:
            self.wfile.write(json.dumps({"error": {"type": step.get("error"), "message": f"not for {key}"}}).encode())
            return
        speak = {"messages": messages, "completions": completions, "responses": responses}
        events = list(speak[self.path.split("?")[0].split("/")[-1]](step))
        for event in events[:-3] if "ends" in step else events:
            self.send_event(event)
        if step.get("ends") == "hang":
            threading.Event().wait()
        elif step.get("ends", "cut") != "cut":
            self.send_event({"type": "error", "error": {"type": step["ends"], "message": "sorry"}})


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
