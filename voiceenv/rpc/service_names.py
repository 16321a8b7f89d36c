"""The full names of the gRPC services, as the protos define them, and of their health checks."""

from voiceenv.v1 import env_pb2, grader_pb2

ENV_SERVICE: str = env_pb2.DESCRIPTOR.services_by_name["EnvService"].full_name
GRADER_SERVICE: str = grader_pb2.DESCRIPTOR.services_by_name["GraderService"].full_name

DATASET_HEALTH = "dataset"  # The health check that fails only while a service's data is missing or damaged.
