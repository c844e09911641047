"""Detects a server that silently cuts prompts to its context, as Ollama does: its count of tokens stops growing."""

from collections import defaultdict
from collections.abc import Sequence

from evaluator.benchmarks.benchmark import Call
from evaluator.core.scores import Cause
from evaluator.judges.progress import size
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running.run_file import Cell, RunFile

CUT_AT = "cut_at"  # a fact: the count of a cut prompt, and the size of the shortest one
SMALLEST_CONTEXT = 500
FEWEST_PROMPTS = 3
MIN_SPREAD = 1.15  # of the sizes of prompts with one count
CONTEXT_STEP = 1024


def is_a_context_size(tokens: int) -> bool:
    return tokens >= SMALLEST_CONTEXT and tokens % CONTEXT_STEP == 0


class CutPrompts:
    def __init__(self, store: RunFile, calls: Sequence[Call]) -> None:
        self._store = store
        self._cut_at: list[int] | None = store.fact(CUT_AT)
        self._by_count: defaultdict[int, list[tuple[int, Cell]]] = defaultdict(list)
        self._fewer_than_words: set[int] = set()
        self._highest, self._longest = 0, (0, 0)
        counts = store.prompt_counts()
        for call in calls:
            if call.cell in counts:
                self._count(call, *counts[call.cell])

    def checked(self, call: Call, reply: Reply) -> Reply:
        """Without its score, if the server is known to have cut its prompt."""
        if self._cut_at and not reply.estimated:
            tokens, shortest = self._cut_at
            if reply.prompt_tokens == tokens:
                return reply._replace(value=None, cause=Cause.PROMPT_TOO_LONG)
            if reply.prompt_tokens > tokens and size(call) >= shortest:  # the context has been raised
                self._cut_at = None
                self._store.record(CUT_AT, None)
        return reply

    def add(self, call: Call, reply: Reply) -> str | None:
        """Why to pause, if this stored reply shows the cutting. The replies to cut prompts then lose their scores."""
        if reply.estimated or not reply.prompt_tokens or reply.cause == Cause.PROMPT_TOO_LONG:
            return None
        self._count(call, reply.prompt_tokens, reply.cut)
        # Some servers cut to less than their context, so the count to suspect need not be the highest.
        for tokens in {self._highest, self._longest[1]}:
            if cut := self._cut_to(tokens):
                self._cut_at = [tokens, min(cut)[0]]
                with self._store.transaction():
                    self._store.unscore((cell for _, cell in self._by_count.pop(tokens)), Cause.PROMPT_TOO_LONG)
                    self._store.record(CUT_AT, self._cut_at)
                self._highest, self._longest = max(self._by_count, default=0), (0, 0)
                return (
                    f"The server cuts long prompts short: it counts {tokens:,} tokens however long they are. "
                    "Those responses are left unscored. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH) "
                    "and resume, which asks for them again."
                )
        return None

    def _count(self, call: Call, tokens: int, fewer_than_words: bool) -> None:
        length = size(call)
        self._by_count[tokens].append((length, call.cell))
        self._highest, self._longest = max(self._highest, tokens), max(self._longest, (length, tokens))
        if fewer_than_words:
            self._fewer_than_words.add(tokens)

    def _cut_to(self, tokens: int) -> list[tuple[int, Cell]]:
        """The prompts that were cut to this count, if the evidence is clear."""
        if tokens < SMALLEST_CONTEXT:
            return []
        alike = self._by_count[tokens]
        if tokens == self._highest and is_a_context_size(tokens) and tokens in self._fewer_than_words:
            return alike
        if len(alike) < FEWEST_PROMPTS or len(self._by_count) < FEWEST_PROMPTS:  # a constant count says nothing
            return []
        if not self._are_spread(alike):
            return []
        longest_above = max((max(each)[0] for count, each in self._by_count.items() if count > tokens), default=0)
        beyond = [prompt for prompt in alike if prompt[0] > longest_above]
        return beyond if len(beyond) >= FEWEST_PROMPTS and self._are_spread(beyond) else []

    @staticmethod
    def _are_spread(prompts: list[tuple[int, Cell]]) -> bool:
        return max(prompts)[0] >= MIN_SPREAD * min(prompts)[0]
