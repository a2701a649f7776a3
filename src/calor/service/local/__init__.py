"""calor without a server, where the state is in a folder of the user's."""
