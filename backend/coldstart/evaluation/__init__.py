"""Simulated annotation on a labelled set: what would each strategy have achieved?"""
