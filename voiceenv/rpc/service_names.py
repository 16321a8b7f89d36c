"""The full names of the gRPC services, as the protos define them."""

from voiceenv.v1 import env_pb2, grader_pb2

ENV_SERVICE: str = env_pb2.DESCRIPTOR.services_by_name["EnvService"].full_name
GRADER_SERVICE: str = grader_pb2.DESCRIPTOR.services_by_name["GraderService"].full_name
