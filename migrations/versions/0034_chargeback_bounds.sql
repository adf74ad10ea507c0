/* The login may read no table, so these two run as their owner. They are planned without their arguments, so the
   settings rule out a scan of the whole ledger, and a sort where hashing will do. What ends at midnight has no hours
   on the next day, which may lie outside the period. */

CREATE OR REPLACE FUNCTION dashboard.usage_between(
    since timestamptz, until timestamptz, resource text, label text DEFAULT NULL
)
RETURNS TABLE (
    day timestamptz, namespace text, owner text, queue text, cluster_queue text, flavor text, label_value text,
    hours double precision
) LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_sort = off SET jit = off
BEGIN ATOMIC
    WITH bound (summed) AS MATERIALIZED (SELECT summed_until(since, until, label))
    SELECT day, namespace, owner, queue, cluster_queue, flavor, label_value, sum(held.hours)
    FROM (
        SELECT *, generate_series(first_day, last_day, interval '24 hours') AS day FROM (
            SELECT first_day, last_day, namespace, owner, queue, cluster_queue, flavor, labels->>label AS label_value,
                   sum(amount) AS amount, sum(first_hours) AS first_hours, sum(last_hours) AS last_hours
            FROM (
                SELECT first_day, last_day, namespace, owner, queue, cluster_queue, flavor, labels, amount, first_hours,
                       last_hours
                FROM usage_sums s WHERE s.until > day_after(since) AND s.until <= (SELECT summed FROM bound)
                  AND s.resource = usage_between.resource AND first_day > since
                UNION ALL
                SELECT first_day, last_day, namespace, owner, queue, cluster_queue, flavor, labels, amount,
                       amount * first_hours, amount * last_hours
                FROM bound, unsummed_usage(since, coalesce(until, 'infinity'), resource, summed),
                     days_between(started, ended)
            ) parts GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
        ) alike
    ) days, LATERAL (
        SELECT CASE day WHEN first_day THEN first_hours WHEN last_day THEN last_hours ELSE 24 * amount END
    ) held (hours) GROUP BY 1, 2, 3, 4, 5, 6, 7 HAVING sum(held.hours) > 0;
END;

CREATE OR REPLACE FUNCTION dashboard.largest_charges(
    since timestamptz, until timestamptz, resource text, namespaces text[] DEFAULT NULL
)
RETURNS TABLE (namespace text, workload text, attempt integer, flavor text, hours double precision)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH bound (summed) AS MATERIALIZED (SELECT summed_until(since, until, NULL))
    SELECT * FROM (
        SELECT namespace, workload, attempt, flavor, hours
        FROM top_charges c WHERE c.until > day_after(since) AND c.until <= (SELECT summed FROM bound)
          AND c.resource = largest_charges.resource AND first_day > since
        UNION ALL
        SELECT namespace, workload, attempt, flavor, amount * seconds_between(started, ended) / 3600
        FROM bound, unsummed_usage(since, coalesce(until, 'infinity'), resource, summed)
    ) charges WHERE hours > 0 AND (namespaces IS NULL OR namespace = ANY(namespaces)) ORDER BY hours DESC LIMIT 50;
END;
