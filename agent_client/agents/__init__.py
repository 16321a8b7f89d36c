"""The agents that `voiceenv eval` can run: the reference agents of each game, language models and users' own."""
