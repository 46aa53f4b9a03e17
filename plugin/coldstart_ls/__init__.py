"""The Label Studio side: keeps a project's queue and pre-annotations in step with a learner."""
