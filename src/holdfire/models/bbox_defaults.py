"""How a grounding model is asked unless the user says otherwise. Screenshots are large, and Ollama has one GPU."""

CONCURRENCY = 4
CONCURRENCY_VARIABLE = "BBOX_TESTER_CONCURRENCY"
TIMEOUT = 60
