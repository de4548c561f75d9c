"""A stand-in for OpenRouter's batch API, to be given to a Loopback as its `respond`."""

import json
from dataclasses import replace

from tests.loopback import Response, completion, failure

PATH = "/v1/batches"


class BatchApi:
    """`answer` gets each request, in a batch or not, and returns a payload or a `failure`."""

    def __init__(self, answer=lambda request: completion("KEEP"), cost=0.01):
        self.answer, self.cost = answer, cost
        self.status = "completed"
        """Of every batch that has not been seen to end."""
        self.batches, self.ended = {}, {}
        self.billed = 0.0
        self.skipped = 0
        """How many of a batch's first requests get no result."""

    @property
    def sizes(self):
        return [len(batch.body["requests"]) for batch in self.batches.values()]

    def __call__(self, request):
        if not request.path.startswith(PATH):
            return self.answer(request)
        if request.method == "POST":
            if list(request.body)[-1] != "requests" or not {"endpoint", "model"} <= request.body.keys():
                return failure(400, "`requests` must come last")
            batch_id = f"batch_{len(self.batches)}"
            self.batches[batch_id] = request
            return Response(202, self._summary(batch_id, "validating"))
        if request.path == PATH:
            return {"object": "list", "data": [self._summary(each, self.status) for each in reversed(self.batches)]}
        batch_id = request.path.rpartition("/")[2]
        if batch_id not in self.batches:
            return failure(404, "No such batch")
        if batch_id not in self.ended and self.status != "in_progress":
            self.ended[batch_id] = self._summary(batch_id, self.status) | self._results(batch_id)
        return self.ended.get(batch_id) or self._summary(batch_id, self.status)

    def _summary(self, batch_id, status):
        body = self.batches[batch_id].body
        counts = {"total": len(body["requests"])}
        return {"id": batch_id, "model": "permanent/slug", "status": status, "request_counts": counts, "results": None}

    def _results(self, batch_id):
        if self.status != "completed":
            return {}
        batch, results = self.batches[batch_id], []
        for item in reversed(batch.body["requests"][self.skipped :]):
            answer = self.answer(replace(batch, data=json.dumps(item["body"]).encode()))
            if isinstance(answer, Response):
                results.append({"custom_id": item["custom_id"], "response": None, "error": answer.body["error"]})
            else:
                body = {name: value for name, value in answer.items() if name != "usage"}
                results.append({"custom_id": item["custom_id"], "response": {"status_code": 200, "body": body}})
        cost = self.cost * sum(result["response"] is not None for result in results)
        self.billed += cost
        return {"results": results, "usage": {"cost": cost, "is_byok": False}}
