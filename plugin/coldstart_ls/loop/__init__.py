"""One thread a project, which reads, plans and writes."""
