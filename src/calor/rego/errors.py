"""The error for a policy that cannot give a verdict."""


class PolicyError(Exception):
    def __init__(self, message: str, file: str = "", position: tuple[int, int] | None = None) -> None:
        place = ":".join(map(str, (file, *(position or ()))))
        super().__init__(f"{message} ({place})" if file else message)
        self.message, self.file, self.position = message, file, position
