"""What the manual names exists: commands, options, Python objects, pages and their sections."""

import pkgutil
import re

import pytest

from tests.docs.manual import PAGES, examples, prose, words
from tests.pipelines.test_command_line import COMMANDS

OPTIONS = {
    path: {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts} | {"--help"}
    for path, command in COMMANDS.items()
}


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


@pytest.mark.parametrize("page", PAGES)
def test_commands_have_the_options_given_to_them(page):
    for line in [*spans(page), *(code for language, code in examples(page) if language == "sh")]:
        if re.match(r"prognomics \w", line):
            given = words(line)[1:]
            [path] = [path for path in COMMANDS if given[: len(path)] == list(path)[: len(given)]][:1]
            unknown = {word for word in given if word.startswith("--")} - OPTIONS[path]
            assert not unknown or path == ("workflow",), line  # It passes other options to Snakemake.


@pytest.mark.parametrize("page", PAGES)
def test_python_names_exist(page):
    for span in spans(page):
        if name := re.match(r"(omics|wrappers|pipelines)(\.\w+)+", span):
            assert pkgutil.resolve_name(name[0]) is not None


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], file


def test_every_command_has_an_example():
    shown = [words(code)[1:] for page in PAGES for _, code in examples(page) if code.startswith("prognomics ")]
    assert [path for path in COMMANDS if not any(given[: len(path)] == list(path) for given in shown)] == []
