"""The feature job: downloads, pretrains and embeds in a process of its own."""
