"""Versioned prompt templates, and the checks that their placeholders will be filled before any call is paid for."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from evaluator.benchmarks.benchmark import Call
from evaluator.benchmarks.texts import KNOWN_FIELDS, SIDES, field_name
from evaluator.core.errors import InputError
from evaluator.core.names import counted, fold, listed, quoted
from evaluator.core.options import option
from evaluator.core.provenance import custom_version
from evaluator.core.realizations import REALIZATIONS
from evaluator.judges.config import JudgeConfig
from evaluator.judges.workload import Workload
from evaluator.reading.columns import Vocabulary

# A prompt file never changes. New wording is a new file and a new number here, which changes the signature.
VERSIONS = {"numeric": 1, "likert": 1, "pass_fail": 1, "token_probs": 1, "anchor": 1, "vanilla": 1, "solve_first": 1}
CRITERION_VERSIONS = dict.fromkeys(VERSIONS, 1)
SECTION_VERSIONS = {"context": 1, "reference": 1}
# Words alone. JSON has quotes or colons in its braces, so it needs no escapes.
_NAME = r" *[^\W\d][\w .-]{0,100}"
_PLACEHOLDER = re.compile(rf"\\\{{(?P<literal>{_NAME})\\\}}|\{{(?P<name>\w+)\}}")
# What was meant as a field, also in the notation of Jinja or Mustache.
_FIELD_LIKE = re.compile(rf"\{{\{{({_NAME})(?:\|[^{{}}]{{0,100}})?\}}\}}|\{{({_NAME})\}}")
MAX_PROBLEMS = 10
TRUNCATED = "truncated-"  # starts the version of a cross-encoder's cut texts
_FOLDER = Path(__file__).parent / "prompts"
_EACH = "-each"  # ends the name of a section for two responses that differ in its field
_END_OF_REQUEST = "{instruction}\n{fence}\n\n"
PER_RESPONSE = ("response", *KNOWN_FIELDS)
KNOWN = ("criterion", *PER_RESPONSE, *(name + side for name in PER_RESPONSE for side in SIDES))


@dataclass(frozen=True)
class Prompt:
    """`sections` names the further fields that it shows after the request, in the words of `section_texts`.

    `aliases` gives the field behind each other name that the template may use for it. A `criterion` takes the place
    of the one in the texts.
    """

    version: str
    template: str
    sections: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    has_escapes: bool = True
    section_texts: Mapping[str, str] = field(default_factory=dict)
    criterion: str | None = None

    @property
    def placeholders(self) -> list[str]:
        names = (found["name"] for found in _PLACEHOLDER.finditer(self.template))
        return list(dict.fromkeys(self.aliases.get(name, name) for name in names if name))

    def fill(self, fields: Mapping[str, str]) -> str:
        """One pass, so braces in the template or in the judged text stay as they are."""
        if self.criterion:
            fields = {**fields, "criterion": self.criterion}
        # The fence is longer than any run of tildes in the texts, so that they cannot close it.
        longest = max(
            (len(run) for text in fields.values() if "~~~" in text for run in re.findall("~+", text)), default=0
        )
        values = {**fields, "fence": "~" * max(8, longest + 1)}
        if "response_a" in fields:
            shared = (name for name in fields if name not in ("instruction", "criterion"))
            values = {name + side: fields[name] for name in shared for side in SIDES} | values
        sections = "".join(self._section(name, fields) for name in self.sections)
        template = self.template.replace(_END_OF_REQUEST, _END_OF_REQUEST + sections)

        def filled(found: re.Match[str]) -> str:
            if name := found["name"]:
                return values.get(self.aliases.get(name, name), found[0])
            return f"{{{found['literal']}}}" if self.has_escapes else found[0]

        return _PLACEHOLDER.sub(filled, template)

    def _section(self, name: str, fields: Mapping[str, str]) -> str:
        """One field's part of the prompt. It is empty for a blank field, and has both texts if two responses differ."""
        if name not in fields:
            return self.section_texts[name + _EACH] + "\n"
        return self.section_texts[name] + "\n" if fields[name].strip() else ""


def prompt_for(
    realization: str, template: str | None, *, with_criterion: bool = False, fields: Collection[str] = ()
) -> Prompt | None:
    """The submitter's template, or ours for texts with these further `fields`. A reward model needs neither."""
    if template:
        return Prompt(custom_version(template), template)
    if realization not in VERSIONS:
        return None
    base = f"{realization}-{VERSIONS[realization]}"
    if with_criterion:
        base = f"{realization}-criterion-{CRITERION_VERSIONS[realization]}"
    return _own_prompt(base, own_sections(realization), fields)


def prompt_of(config: JudgeConfig, criterion: str | None, fields: Collection[str]) -> Prompt | None:
    """A judge's prompt for texts with this criterion and these further fields. Its file's criterion comes first."""
    file, texts = config.file, config.file.sections or {}
    prompt: Prompt | None
    if file.own_prompt:
        prompt = _own_prompt(file.own_prompt, texts, fields)
    elif config.template:
        version = custom_version(config.template, texts)
        prompt = Prompt(version, config.template, _shown(texts, fields), section_texts=texts)
    else:
        prompt = prompt_for(config.realization, None, with_criterion=bool(file.criterion or criterion), fields=fields)
    return replace(prompt, criterion=file.criterion) if prompt and "criterion" in prompt.placeholders else prompt


def _own_prompt(base: str, texts: Mapping[str, str], fields: Collection[str]) -> Prompt:
    sections = _shown(texts, fields)
    version = "+".join([base, *(f"{name}-{SECTION_VERSIONS[name]}" for name in sections)])
    return Prompt(version, own_text(base), sections, section_texts=texts)


def _shown(texts: Mapping[str, str], fields: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in SECTION_VERSIONS if name in texts and name in fields)


@cache
def own_text(version: str) -> str:
    return (_FOLDER / f"{version}.txt").read_text(encoding="utf-8")


def own_versions(realization: str) -> list[str]:
    """Every version of our prompts for a realization, past ones too."""
    plain = [f"{realization}-{number + 1}" for number in range(VERSIONS.get(realization, 0))]
    return plain + [f"{realization}-criterion-{number + 1}" for number in range(CRITERION_VERSIONS.get(realization, 0))]


def own_sections(realization: str, without: Collection[str] = ()) -> dict[str, str]:
    return {
        name + form: own_text(f"{name}{form}-{version}")
        for name, version in SECTION_VERSIONS.items()
        for form in _forms(realization)
        if name not in without
    }


def own_version(realization: str, template: str, sections: Mapping[str, str]) -> str | None:
    """The version of our prompt that has this wording, if one has. It may lack a section."""
    version = next((each for each in own_versions(realization) if own_text(each) == template), None)
    return version if version and sections.items() <= own_sections(realization).items() else None


def check_sections(realization: str, template: str, sections: Mapping[str, str]) -> None:
    """Raises a ValueError for sections that would be lost, or sent unfilled."""
    if template.count(_END_OF_REQUEST) != 1:
        raise ValueError(
            "The sections go after the template's lines {instruction} and {fence} and a blank one, which it must have "
            "once. Restore those, or take sections out and write {context} or {reference} into the template"
        )
    known = [name + form for name in SECTION_VERSIONS for form in _forms(realization)]
    for key, text in sections.items():
        if key not in known:
            raise ValueError(f"There is no section {quoted(key)}. For {realization}, they are {', '.join(known)}")
        name = key.removesuffix(_EACH)
        if missing := [name + form for form in _forms(realization) if name + form not in sections]:
            raise ValueError(f"The section {key} needs {missing[0]} beside it. Keep both, or neither")
        needed = {f"{{{name}{side}}}" for side in (("",) if key == name else SIDES)}
        if {found[0] for found in _FIELD_LIKE.finditer(text)} - {"{fence}"} != needed:
            raise ValueError(f"The section {key} must have {' and '.join(sorted(needed))}, and no other field")


def _forms(realization: str) -> tuple[str, ...]:
    return ("", _EACH) if realization in REALIZATIONS and REALIZATIONS[realization].compares else ("",)


@dataclass(frozen=True)
class Placeholders:
    """Checks a prompt's placeholders against the fields of the texts to judge."""

    prompt: Prompt | None
    shown: tuple[str, ...]  # the further fields that reach the judge
    available: tuple[str, ...]

    @classmethod
    def of(
        cls, workload: Workload, config: JudgeConfig, fields: Sequence[str], *, earlier_rules: bool = False
    ) -> "Placeholders":
        """`fields` are the workload's further fields that the prompt may show.

        With `earlier_rules`, the template is filled as it was in the runs that began before headers and escapes.
        """
        sides = SIDES if REALIZATIONS[config.realization].compares else ("",)
        spellings = {name: list(dict.fromkeys(name + side for side in ("", *sides))) for name in fields}
        available = ["instruction", *(f"response{side}" for side in sides), "fence"]
        available += ["criterion"] if config.file.criterion or workload.criterion else []
        available += [spelling for name in fields for spelling in spellings[name]]
        aliases = {
            header + side: name + side
            for header, name in workload.aliases.items()
            for side in ("", *sides)
            if name + side in available and header + side not in available
        }
        prompt = prompt_of(config, workload.criterion, fields)
        if prompt and config.template:
            prompt = replace(prompt, has_escapes=False) if earlier_rules else replace(prompt, aliases=aliases)
        used = [*prompt.placeholders, *prompt.sections] if prompt else []
        shown = sorted(name for name in fields if set(spellings[name]) & set(used))
        return cls(prompt, tuple(shown), tuple(available))

    @property
    def unfilled(self) -> dict[str, str]:
        """What looks like a field and is none: the name in it, by the way it is written."""
        if not self.prompt:
            return {}
        filled = {f"{{{name}}}" for name in (*self.available, *self.prompt.aliases)}
        written = _FIELD_LIKE.finditer(self.prompt.template)
        return {found[0]: (found[1] or found[2]).strip() for found in written if found[0] not in filled}

    def fills_like(self, other: "Placeholders") -> bool:
        marks = {name: f"<{name}>" for name in self.available}
        mine, theirs = (each.prompt and each.prompt.fill(marks) for each in (self, other))
        return mine == theirs

    def refuse_unfilled(self, workload: Workload) -> None:
        if unfilled := list(self.unfilled.items())[:MAX_PROBLEMS]:
            raise InputError(
                *(
                    f"The template has {written}, which nothing fills for {workload.name}. {self._cure(name)}"
                    for written, name in unfilled
                ),
                f"A template can use {_braced(self.available)}. "
                f"To send braces as text, write \\{{{unfilled[0][1]}\\}}.",
            )

    def check_calls(self, calls: Sequence[Call]) -> list[str]:
        """Refuses a field that could mean either of two texts, and returns notes on blank ones."""
        used = self.prompt.placeholders if self.prompt else []
        notes = []
        for name in self.shown:
            differing = next((call for call in calls if name not in call.fields), None)
            if differing and name in used:
                is_text = fold(differing.item) == fold(differing.fields["instruction"])  # which may be private
                which = "one instruction" if is_text else quoted(differing.item)
                raise InputError(
                    f"The template has {{{name}}}, but two responses to {which} differ in it. "
                    f"Write {{{name}_a}} and {{{name}_b}} in its place."
                )
            spellings = (name, *(name + side for side in SIDES))
            blank = sum(any(not call.fields.get(each, "filled").strip() for each in spellings) for call in calls)
            if blank:
                notes.append(f"The column {quoted(name)} is blank in {counted(blank, 'call')} of {len(calls):,}.")
        return notes

    def _cure(self, name: str) -> str:
        wanted = fold(field_name(name))
        names = {fold(each): each for each in (*self.available, *(self.prompt.aliases if self.prompt else ()))}
        if wanted in names:
            return f"Write {{{names[wanted]}}}."
        if wanted not in KNOWN:
            usual = [each for each in self.available if each in KNOWN_FIELDS and Vocabulary().names(each, [wanted])]
            nearest = usual or [names[each] for each in difflib.get_close_matches(wanted, names, n=1, cutoff=0)]
            return f"The nearest field is {{{nearest[0]}}}."
        known = wanted.partition("_")[0]
        if known == "criterion":
            return (
                f"Write the criterion into the template, or give one with {option('criterion')} when you create a "
                "benchmark or judge your own responses."
            )
        if known == "response" or known in self.available:
            return "It does not suit this realization, so take it out."
        near = difflib.get_close_matches(wanted, names.keys() - {"instruction", "response", "fence"}, n=1)
        hint = f" The nearest field is {{{names[near[0]]}}}." if near else ""
        return f"Take it out, or judge responses that have a {known} column.{hint}"


def _braced(names: Iterable[str]) -> str:
    braced = [f"{{{name[:60]}}}" for name in names]
    return listed(braced, len(braced))
