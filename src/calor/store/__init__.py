"""The database: tables, migrations, encryption, and every query. No other package has any SQL."""
