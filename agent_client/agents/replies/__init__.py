"""Turns a language model's replies into actions, and their results into the text that the model reads next.

Nothing here does any input or output, so the same code serves any harness, synchronous or not. `dialogue.Dialogue` is
the entry point. It uses `action_parsing`, which uses `call_markup` and `thoughts`.
"""
