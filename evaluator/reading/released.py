"""The nested records that other projects release, flattened into this project's columns."""

from typing import Any

from evaluator.reading.values import preference

Record = dict[str, Any]

ARENA_HARD_ANCHOR = "gpt-4-0314"
JUDGEBENCH_METHODS = {"reward_model": "reward", "vertext_ai_gen_ai_evaluation": "vertex_ai"}


class Flattener:
    NESTED = ("games", "judgments", "messages", "choices")

    def __init__(self) -> None:
        self._anchored: set[tuple[str, str]] = set()
        self._judge: str | None = None

    def rows(self, record: Record) -> list[Record]:
        if "games" in record:
            return self._arena_hard_judgment(record)
        if "judgments" in record and "pair_id" in record:
            return self._judgebench_output(record)
        if "category_tag" in record and "winner" in record:
            return [_arena_battle(record)]
        if ("messages" in record and "uid" in record) or ("choices" in record and "answer_id" in record):
            return [_arena_hard_answer(record)]
        return [record]

    def _arena_hard_judgment(self, record: Record) -> list[Record]:
        # The baseline is A in game 0, and B in game 1.
        verdicts = [preference(str((game or {}).get("score"))) for game in record["games"] or []]
        usable = [side * verdict for side, verdict in zip((-1, 1), verdicts, strict=False) if verdict is not None]
        instruction, judge = record.get("uid", record.get("question_id")), record.get("judge")
        shared = {"instruction_id": instruction, "judge": judge, "realization": "anchor"}
        rows = [shared | {"system": record["model"], "score": sum(usable) / len(usable) if usable else None}]
        if (str(instruction), str(judge)) not in self._anchored:
            self._anchored.add((str(instruction), str(judge)))
            rows.append(shared | {"system": record.get("baseline") or ARENA_HARD_ANCHOR, "score": 0})
        return rows

    def _judgebench_output(self, record: Record) -> list[Record]:
        """The label is dropped here: it only ever comes from the benchmark."""
        method = record.get("judge_name")
        rows = []
        for order, judgment in zip(("AB", "BA"), record["judgments"] or [None, None], strict=False):
            details = (judgment or {}).get("judgment")
            details = details if isinstance(details, dict) else {}
            row = {"pair_id": record["pair_id"], "order": order, "decision": (judgment or {}).get("decision")}
            self._judge = details.get("judge_model") or self._judge  # a null judgment does not name its judge
            row |= {"realization": JUDGEBENCH_METHODS.get(method or "", method), "judge": self._judge}
            if isinstance(scores := details.get("scores"), list) and len(scores) == 2 and method == "reward_model":
                row["score_a"], row["score_b"] = scores if order == "AB" else reversed(scores)
            rows.append(row)
        return rows


def _arena_hard_answer(record: Record) -> Record:
    if "messages" in record:
        content = record["messages"][-1]["content"]
        return {
            "instruction_id": record["uid"],
            "system": record.get("model"),
            "instruction": record["messages"][0]["content"],
            "response": content["answer"] if isinstance(content, dict) else content,
        }
    response = record["choices"][0]["turns"][0]["content"]
    return {"instruction_id": record["question_id"], "system": record.get("model_id"), "response": response}


def _arena_battle(record: Record) -> Record:
    criteria = (record["category_tag"] or {}).get("criteria_v0.1") or {}
    hard_english = (
        record.get("anony") is True
        and (record.get("dedup_tag") or {}).get("sampled") is True
        and record.get("language") == "English"
        and sum(met is True for met in criteria.values()) >= 6
    )
    return {key: record[key] for key in ("model_a", "model_b", "winner")} | {"hard_english": hard_english}
