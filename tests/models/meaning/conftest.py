import pytest

import minrisk
from tests.models.meaning.toy_encoder import texts, write_encoder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def trained(folder):
    return minrisk.train(texts(15), "subject", meaning=folder, kinds={"note": "text"})
