"""Versioned prompts, and filling them by plain substitution."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# A prompt file never changes. New wording is a new file and a new number here, which changes the signature.
VERSIONS = {"numeric": 1, "likert": 1, "token_probs": 1, "anchor": 1, "vanilla": 1, "solve_first": 1}
CRITERION_VERSIONS = {"numeric": 1, "likert": 1, "token_probs": 1, "anchor": 1}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Prompt:
    version: str
    template: str

    def fill(self, fields: Mapping[str, str]) -> str:
        """One pass, so braces in the template or in the judged text stay as they are."""
        # The fence is longer than any run of tildes in the texts, so that they cannot close it.
        longest = max(
            (len(run) for text in fields.values() if "~~~" in text for run in re.findall("~+", text)), default=0
        )
        values = {**fields, "fence": "~" * max(8, longest + 1)}
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.template)


def prompt_for(realization: str, template: str | None, *, with_criterion: bool = False) -> Prompt | None:
    """The submitter's template, or ours. A reward model needs neither."""
    if template:
        return Prompt(f"custom-{hashlib.sha256(template.encode()).hexdigest()[:8]}", template)
    if realization not in VERSIONS:
        return None
    version = f"{realization}-{VERSIONS[realization]}"
    if with_criterion:
        version = f"{realization}-criterion-{CRITERION_VERSIONS[realization]}"
    return Prompt(version, (Path(__file__).parent / "prompts" / f"{version}.txt").read_text(encoding="utf-8"))
