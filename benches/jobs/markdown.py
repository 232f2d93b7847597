"""Converting an article with a skill that is written for Bun."""

from pathlib import Path

from .job import BAOYU, Job, Outcome, Workspace, expect_files, expect_in

ARTICLE = """---
title: Reading a tide table
author: Harbour office
---

# Reading a tide table

## Springs and neaps

The range is **largest** two days after a full moon.

| Day | Height |
|---|---|
| Monday | 4.7 m |

```python
print(max(heights))
```
"""
# The skill tells the reader to run Bun, and only imports the others.
PACKAGES = ["bun", "marked@15", "front-matter", "highlight.js", "reading-time", "fflate", "juice"]


def convert(workspace: Workspace, folder: Path) -> None:
    (folder / "article.md").write_text(ARTICLE)
    workspace.open(folder)
    workspace.run("npx -y bun $SKILLS/baoyu-markdown-to-html/scripts/main.ts article.md --theme grace")
    workspace.save()


def judge_page(outcome: Outcome) -> None:
    expect_files(outcome.folder, "article.md", "article.html")
    page = (outcome.folder / "article.html").read_text()
    expect_in(page, "Springs and neaps</h2>", "largest</strong>", "4.7 m</td>", "hljs-built_in", 'style="')


JOBS = [Job("markdown", f"{BAOYU}/baoyu-markdown-to-html", convert, judge_page, node=PACKAGES)]
