"""The rules of the case game that the services, the pipeline and the agents share."""
