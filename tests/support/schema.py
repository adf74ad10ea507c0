"""A database's schema as Postgres itself prints it. Alembic's comparison overlooks CHECKs and indexes' conditions."""

import psycopg

_DECLARED = """
    SELECT concat_ws(' ', table_name, rank() OVER (PARTITION BY table_name ORDER BY ordinal_position), column_name,
                     udt_name, collation_name, is_nullable, column_default, identity_generation)
    FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
    WHERE table_schema = 'public'
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
              FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT concat_ws(' ', sequencename, data_type, increment_by, cache_size) FROM pg_sequences
"""
# The text of a view does not survive a dump unchanged, so its columns stand for it.
_THE_REST = """
    SELECT concat_ws(' ', c.oid::regclass, c.reloptions,
                     string_agg(concat_ws(' ', attname, atttypid::regtype, attstorage), ', ' ORDER BY attnum))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind IN ('r', 'v') AND relnamespace IN ('public'::regnamespace, 'dashboard'::regnamespace)
    GROUP BY c.oid, c.reloptions
    UNION ALL SELECT concat_ws(' ', oid::regprocedure, pg_get_function_result(oid), proconfig, prosrc)
              FROM pg_proc WHERE pronamespace IN ('public'::regnamespace, 'dashboard'::regnamespace)
"""


def schema_of(url, *, whole=False):
    """What queueing/store/tables.py declares. `whole` adds what only migrations make: views, functions and options."""
    with psycopg.connect(url) as connection:
        lines = connection.execute(f"{_DECLARED} UNION ALL {_THE_REST}" if whole else _DECLARED)
        return {line for (line,) in lines if "alembic_version" not in line}
