import pytest

from palate.storage.opening import open_store
from tests.store_contract import StoreContract


class TestEmbedded(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return open_store(tmp_path / "data")
