import os
from collections.abc import Iterator
from uuid import uuid4

import psycopg
import pytest
from psycopg import Connection
from psycopg.conninfo import make_conninfo

from shop_mail.migrations import migrate


@pytest.fixture(scope="session")
def db() -> Iterator[Connection]:
    """A migrated database of the tests' own."""
    server = os.environ.get("SAGAMILL_DATABASE_URL") or pytest.fail("run under with-services")
    name = f"mail_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            url = make_conninfo(server, dbname=name)
            migrate(url)
            with psycopg.connect(url, autocommit=True) as connection:
                yield connection
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
