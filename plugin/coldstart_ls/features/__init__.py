"""From tasks to features. The job downloads, pretrains and embeds in a process of its own."""
