"""Fit relevec and its peers in one run: python -m bench.compare --help"""
