"""The pinned public sources, fetched once into the home folder, or read from a mirror."""

import gzip
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from evaluator.errors import InputError, UnreachableError
from evaluator.settings import EvaluatorSettings
from evaluator.writing import write_durably

GITHUB_FILES = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Upstream:
    repo: str
    revision: str
    on_hub: bool = True

    def on_disk(self, path: str, settings: EvaluatorSettings) -> Path | None:
        """The file if it can be had without the network."""
        plain = self._folder(settings) / path
        return next((file for file in (plain, plain.with_name(f"{plain.name}.gz")) if file.is_file()), None)

    def fetch(self, path: str, settings: EvaluatorSettings) -> Path:
        if found := self.on_disk(path, settings):
            return found
        if settings.mirror:
            raise InputError(f"The mirror has no {self.repo}/{path}. Add it, or unset JUDGEBOARD_MIRROR to download.")
        try:
            return self._from_hub(path, settings) if self.on_hub else self._from_github(path, settings)
        except Exception as error:
            raise self._unreachable(path, error) from error

    def list_files(self, folder: str, settings: EvaluatorSettings) -> list[str]:
        """The paths of the files below a folder of a Hub source."""
        paths: Iterable[str]
        if settings.mirror:
            root = self._folder(settings)
            paths = (file.relative_to(root).as_posix().removesuffix(".gz") for file in (root / folder).rglob("*.*"))
        else:
            from huggingface_hub import HfApi

            try:
                paths = HfApi().list_repo_files(self.repo, repo_type="dataset", revision=self.revision)
            except Exception as error:
                raise self._unreachable(folder, error) from error
        return sorted({path for path in paths if path.startswith(f"{folder}/")})

    def _folder(self, settings: EvaluatorSettings) -> Path:
        if settings.mirror:
            return settings.mirror / self.repo
        return settings.home / "sources" / self.repo / self.revision

    def _from_hub(self, path: str, settings: EvaluatorSettings) -> Path:
        from huggingface_hub import hf_hub_download

        folder = self._folder(settings)
        return Path(hf_hub_download(self.repo, path, repo_type="dataset", revision=self.revision, local_dir=folder))

    def _from_github(self, path: str, settings: EvaluatorSettings) -> Path:
        import httpx2

        url = f"{GITHUB_FILES}/{self.repo}/{self.revision}/{quote(path)}"
        content = httpx2.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        write_durably(target := self._folder(settings) / path, content)
        return target

    def _unreachable(self, path: str, error: Exception) -> InputError:
        return UnreachableError(
            f"Could not download {self.repo}/{path} ({type(error).__name__}). "
            "Check the network and try again, or point JUDGEBOARD_MIRROR at a copy."
        )


ARENA_HARD = Upstream("lmarena-ai/arena-hard-auto", "15f3746e21432264ce9b453999bde4f3c946d2e6")
ARENA_HARD_FOLDER = "data/arena-hard-v0.1"
JUSTRANK = Upstream("ibm-research/justrank_judge_scores", "b2863dc58936b7c5d8380c802601c21f26d48d2e")
JUDGEBENCH = Upstream("ScalerLab/JudgeBench", "e2c52c284e735e139b3daa61c206ee208f36c461", on_hub=False)


def checked_bytes(file: Path, checksum: str) -> bytes:
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{file.name} does not match its pinned checksum. Delete that copy and fetch it again.")
    return content
