from tests.support.service import service
from tests.support.tenant import tenant

__all__ = ["service", "tenant"]
