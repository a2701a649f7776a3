from tests.server.conftest import server
from tests.service.reports.conftest import served

__all__ = ["served", "server"]
