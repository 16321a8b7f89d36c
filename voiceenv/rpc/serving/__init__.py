"""What both gRPC services share: start-up, workers, admission, metrics and logs."""
