"""The gRPC toolkit that clients and services share. It knows no rule of any game."""
