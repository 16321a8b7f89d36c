"""Plays agents over many episodes, saves the transcripts, and computes results from them."""
