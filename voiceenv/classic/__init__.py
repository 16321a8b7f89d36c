"""The rules of the six classic tasks that the services and the reference agents share. They are frozen."""
