"""Real jobs with published skills, each scripted as its SKILL.md directs and judged by what is saved."""
