"""The gRPC service that judges a recording as `voiceenv detect` does."""
