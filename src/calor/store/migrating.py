"""Running the migrations. SQLAlchemy and Alembic are slow to import, so this is imported only when one is due."""

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from calor.store.connection import Connection, Database, DatabaseError
from calor.store.database import schema_of
from calor.store.sealing import Sealer, StoreError


def migrate(database: Database, sealer: Sealer) -> None:
    """All the migrations are one transaction, so a process that is killed leaves the state as it was."""
    config = Config()
    config.set_main_option("script_location", "calor.store:migrations")
    known = {None, *(script.revision for script in ScriptDirectory.from_config(config).walk_revisions())}
    engine = create_engine(database.alembic_url, creator=database.connect, poolclass=NullPool, hide_parameters=True)
    try:
        with engine.begin() as connection:
            plain = Connection(database, connection.connection.driver_connection)
            plain.change(database.begin_migration())
            plain.lock("calor migrations")
            if schema_of(plain) not in known:
                raise StoreError(
                    "The state was written by a newer calor, and has been left as it is; upgrade calor to use it"
                )
            config.attributes.update(connection=connection, plain=plain, sealer=sealer)
            command.upgrade(config, "head")
    except DBAPIError as error:
        assert isinstance(error.orig, Exception)
        raise DatabaseError(error.orig) from None
