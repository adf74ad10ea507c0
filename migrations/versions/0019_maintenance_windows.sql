/* Whether labels meet a window's nodeSelector, which is plain labels or a label selector. It is not part of the
   interface. */
CREATE FUNCTION meets_selector(labels jsonb, selector jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE STRICT
RETURN CASE WHEN NOT selector @? 'strict $.* ? (@.type() != "string")' THEN labels @> selector
    ELSE labels @> coalesce(selector->'matchLabels', '{}') AND NOT EXISTS (
        SELECT FROM jsonb_to_recordset(selector->'matchExpressions') AS term (key text, operator text, "values" jsonb)
        WHERE coalesce("values" ? (labels->>key), "values" IS NULL AND labels ? key) <> (operator IN ('In', 'Exists'))
    ) END;

-- Every MaintenanceWindow, also those that have ended and are not yet deleted.
CREATE VIEW dashboard.maintenance_windows AS
WITH labelled AS MATERIALIZED (SELECT name, labels FROM machines)
SELECT w.name AS maintenance_window,        -- The window's name.
       CASE WHEN now() < starts_at THEN 'Scheduled' WHEN now() < ends_at THEN 'Active' ELSE 'Ended' END
           AS phase,                        -- Scheduled, Active or Ended.
       starts_at,                           -- From when nothing runs there.
       ends_at,                             -- When work may start there again.
       (spec->>'leadTimeSeconds')::bigint
           AS lead_time_seconds,            -- How long before its start it keeps out work without a limit. Null: always.
       spec->'nodeSelector'
           AS node_selector,                -- Its nodeSelector. Null if it names flavors.
       ARRAY(SELECT jsonb_array_elements_text(spec->'flavors') ORDER BY 1)
           AS flavors,                      -- The flavors that it names.
       ARRAY(SELECT m.name FROM labelled m WHERE meets_selector(m.labels, spec->'nodeSelector') ORDER BY 1)
           AS nodes                         -- The nodes that its nodeSelector matches now.
FROM (
    SELECT name, body::jsonb->'spec' AS spec, (body->'spec'->>'start')::timestamptz AS starts_at,
           (body->'spec'->>'end')::timestamptz AS ends_at
    FROM objects WHERE kind = 'MaintenanceWindow' AND body IS NOT NULL OFFSET 0
) w;
