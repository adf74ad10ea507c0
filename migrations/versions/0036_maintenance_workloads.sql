-- The workloads that hold the flavors or nodes of a maintenance window that has not ended.
CREATE OR REPLACE VIEW dashboard.maintenance_workloads AS
WITH windows AS MATERIALIZED (
    SELECT maintenance_window, starts_at, nodes, flavors || ARRAY(
        SELECT f.name FROM objects f, coalesce(f.body::jsonb->'spec'->'nodeLabels', '{}') labels
        WHERE f.kind = 'ResourceFlavor' AND f.body IS NOT NULL AND meets_selector(labels, node_selector)
          AND labels ?& ARRAY(SELECT jsonb_path_query(node_selector, '$.matchExpressions[*].key') #>> '{}')
    ) AS flavors
    FROM dashboard.maintenance_windows WHERE phase <> 'Ended'
), holders AS (
    SELECT maintenance_window, starts_at, workload_id, v.state
    FROM (
        SELECT maintenance_window, starts_at, workload_id, variant, array_agg(node) AS nodes
        FROM windows, unnest(nodes) node JOIN placements USING (node) GROUP BY 1, 2, 3, 4
    ) p, LATERAL (
        SELECT state FROM variants WHERE (workload_id, name) = (p.workload_id, p.variant) OFFSET 0
    ) v, LATERAL (
        SELECT run->'pods'->'places' AS places, (run->'pods'->'ended')::jsonb AS ended
        FROM workloads WHERE id = p.workload_id OFFSET 0
    ) w
    WHERE v.state = 'QuotaReserved' OR w.ended IS NULL OR EXISTS (
        SELECT FROM json_array_elements(w.places) WITH ORDINALITY pod (place, number)
        WHERE place->>1 = ANY(p.nodes) AND w.ended->(number - 1)::text IS NULL
    )
    UNION ALL
    SELECT maintenance_window, starts_at, workload_id, state FROM windows, variants, json_object_keys(usage) pair
    WHERE reservation IS NOT NULL AND flavor_of(pair) = ANY(windows.flavors)
)
SELECT maintenance_window,                  -- The window's name.
       w.namespace,                         -- The workload's namespace.
       w.name AS workload,                  -- The workload's name.
       w.uid,                               -- The workload's uid.
       w.owner,                             -- The workload's owner.
       is_admitted AND coalesce(
           (w.run->>'must_end_by')::timestamptz
           + coalesce((w.terms->>'grace_period_seconds')::bigint, 0) * interval '1 second' > starts_at, true
       ) AS to_evict                        -- Whether it is admitted, and could outlast the window's start.
FROM (
    SELECT maintenance_window, starts_at, workload_id, bool_or(state = 'Admitted') AS is_admitted
    FROM holders GROUP BY 1, 2, 3
) there, LATERAL (SELECT * FROM workloads WHERE id = workload_id OFFSET 0) w;
