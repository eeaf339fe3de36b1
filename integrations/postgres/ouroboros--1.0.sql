\echo Use "CREATE EXTENSION ouroboros" to load this file. \quit

CREATE SCHEMA ouroboros;
GRANT USAGE ON SCHEMA ouroboros TO PUBLIC;

-- src/models.c reads these columns by their positions. Each connection checks a bundle again before
-- it uses it, so nothing here is trusted.
CREATE TABLE ouroboros.models (
  relation regclass PRIMARY KEY,
  columns name[] NOT NULL,
  types regtype[] NOT NULL,
  positions smallint[] NOT NULL,  -- Of the columns in their table; 0 for one that is gone.
  least_values float8[] NOT NULL,  -- Of each column in training, as the bundle's notes state them.
  most_values float8[] NOT NULL,
  bundle bytea NOT NULL,
  digest text NOT NULL,
  installed_at timestamptz NOT NULL,
  installed_by name NOT NULL
);
ALTER TABLE ouroboros.models ALTER bundle SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('ouroboros.models', '');
-- A bundle holds values of its table, as pg_statistic does. The database's owner needs it for
-- pg_dump, and keeps it until a model comes for a table that it may not read.
GRANT SELECT ON ouroboros.models TO pg_database_owner;

-- ---- For users ----

CREATE FUNCTION ouroboros.install(relation regclass, bundle bytea) RETURNS text
  AS 'MODULE_PATHNAME', 'ouroboros_install' LANGUAGE C STRICT;
COMMENT ON FUNCTION ouroboros.install IS 'Checks a bundle, installs it, and returns its digest';

CREATE FUNCTION ouroboros.uninstall(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'ouroboros_uninstall' LANGUAGE C STRICT;

CREATE FUNCTION ouroboros.ranges(relation regclass, columns name[], queries text)
  RETURNS SETOF float8[] AS 'MODULE_PATHNAME', 'ouroboros_ranges' LANGUAGE C STRICT;
COMMENT ON FUNCTION ouroboros.ranges IS
  'Plans the queries without running them, and returns what a model of those columns would be asked';

CREATE FUNCTION ouroboros.state(relation regclass,
                                OUT problem text, OUT estimates bigint, OUT fallbacks bigint)
  AS 'MODULE_PATHNAME', 'ouroboros_state' LANGUAGE C STRICT;

CREATE VIEW ouroboros.usage WITH (security_barrier) AS
  SELECT m.relation, m.columns, s.problem IS NULL AS in_use, s.problem, s.estimates, s.fallbacks,
         m.digest, m.installed_at, m.installed_by
  FROM ouroboros.models AS m, ouroboros.state(m.relation) AS s
  WHERE pg_catalog.has_any_column_privilege(m.relation, 'SELECT')
     OR pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE');
GRANT SELECT ON ouroboros.usage TO PUBLIC;

-- ---- What install and uninstall call, as the owner of the table above ----

CREATE FUNCTION ouroboros.keep_private(target regclass) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF has_table_privilege('pg_database_owner', 'ouroboros.models', 'SELECT') AND NOT (
    SELECT has_table_privilege(d.datdba, c.oid, 'SELECT')
           AND (NOT c.relrowsecurity OR r.rolsuper OR r.rolbypassrls
                OR (pg_has_role(d.datdba, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity))
    FROM pg_class AS c, pg_database AS d JOIN pg_roles AS r ON r.oid = d.datdba
    WHERE c.oid = target AND d.datname = current_database())
  THEN
    LOCK ouroboros.models;  -- So that no open transaction goes on reading it.
    REVOKE SELECT ON ouroboros.models FROM pg_database_owner;
  END IF;
END $$;

CREATE FUNCTION ouroboros.store(target regclass, names name[], kinds regtype[], file bytea,
                                sha256 text, notes text, who name) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  lows float8[] := '{}';
  highs float8[] := '{}';
BEGIN
  BEGIN
    lows := ARRAY(SELECT jsonb_array_elements(notes::jsonb -> 'least')::float8);
    highs := ARRAY(SELECT jsonb_array_elements(notes::jsonb -> 'most')::float8);
  EXCEPTION WHEN data_exception THEN
    NULL;  -- Notes may hold anything.
  END;
  PERFORM ouroboros.keep_private(target);
  INSERT INTO ouroboros.models VALUES (target, names, kinds, '{}', lows, highs, file, sha256, now(), who)
  ON CONFLICT (relation) DO UPDATE SET
    (columns, types, positions, least_values, most_values, bundle, digest, installed_at, installed_by) =
    (names, kinds, excluded.positions, lows, highs, file, sha256, now(), who);
END $$;

CREATE FUNCTION ouroboros.forget(target regclass) RETURNS void
  LANGUAGE sql SET search_path = pg_catalog, pg_temp
  AS 'DELETE FROM ouroboros.models WHERE relation = target';

-- ---- Keeping up with the tables ----

-- A restored table has no dropped columns, so its others may have moved.
CREATE FUNCTION ouroboros.find_positions() RETURNS trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  NEW.positions := ARRAY(
    SELECT CASE WHEN NEW.positions[c.place] = 0 THEN 0 ELSE coalesce(a.attnum, 0) END
    FROM unnest(NEW.columns) WITH ORDINALITY AS c(name, place)
    LEFT JOIN pg_attribute AS a ON a.attrelid = NEW.relation AND a.attname = c.name
    ORDER BY c.place);
  RETURN NEW;
END $$;
CREATE TRIGGER find_positions BEFORE INSERT ON ouroboros.models
  FOR EACH ROW EXECUTE FUNCTION ouroboros.find_positions();

CREATE FUNCTION ouroboros.announce() RETURNS trigger
  AS 'MODULE_PATHNAME', 'ouroboros_announce' LANGUAGE C;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON ouroboros.models
  FOR EACH ROW EXECUTE FUNCTION ouroboros.announce();
CREATE TRIGGER announce_all AFTER TRUNCATE ON ouroboros.models
  EXECUTE FUNCTION ouroboros.announce();
ALTER TABLE ouroboros.models ENABLE ALWAYS TRIGGER find_positions, ENABLE ALWAYS TRIGGER announce,
  ENABLE ALWAYS TRIGGER announce_all;

CREATE FUNCTION ouroboros.lose_column(target regclass, place smallint) RETURNS void
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  UPDATE ouroboros.models SET positions = array_replace(positions, place, 0::smallint)
  WHERE relation = target AND place = ANY (positions) $$;

CREATE FUNCTION ouroboros.follow_change() RETURNS event_trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_EVENT = 'sql_drop' THEN
    DELETE FROM ouroboros.models USING pg_event_trigger_dropped_objects() AS d
    WHERE d.classid = 'pg_class'::regclass AND d.objid = relation AND d.objsubid = 0;
  ELSIF TG_EVENT = 'ddl_command_end' THEN
    -- Another column has taken the name of one, and must not pass for it after a restore.
    PERFORM ouroboros.lose_column(m.relation, c.place)
    FROM ouroboros.models AS m, unnest(m.columns, m.positions) AS c(name, place), pg_attribute AS a
    WHERE a.attrelid = m.relation AND a.attname = c.name AND c.place NOT IN (0, a.attnum);
  ELSIF pg_event_trigger_table_rewrite_reason() & 4 <> 0 THEN
    -- ALTER COLUMN ... TYPE ... USING may give a column other values of the same type. Such a
    -- column's row of pg_attribute has just been written.
    PERFORM ouroboros.lose_column(attrelid, attnum) FROM pg_attribute
    WHERE attrelid = pg_event_trigger_table_rewrite_oid() AND attnum > 0 AND age(xmin) <= 0;
  END IF;
END $$;
CREATE EVENT TRIGGER ouroboros_alter ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'ALTER MATERIALIZED VIEW') EXECUTE FUNCTION ouroboros.follow_change();
CREATE EVENT TRIGGER ouroboros_drop ON sql_drop EXECUTE FUNCTION ouroboros.follow_change();
CREATE EVENT TRIGGER ouroboros_rewrite ON table_rewrite EXECUTE FUNCTION ouroboros.follow_change();
ALTER EVENT TRIGGER ouroboros_alter ENABLE ALWAYS;
ALTER EVENT TRIGGER ouroboros_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER ouroboros_rewrite ENABLE ALWAYS;

REVOKE ALL ON FUNCTION ouroboros.store, ouroboros.forget, ouroboros.keep_private,
  ouroboros.find_positions, ouroboros.announce, ouroboros.lose_column, ouroboros.follow_change
  FROM PUBLIC;
