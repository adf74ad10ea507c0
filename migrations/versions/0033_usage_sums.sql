/* Workers sum the periods again, now with their usage. Until then, the ledger itself is read. */

DELETE FROM summed_periods;
ALTER TABLE summed_periods ADD COLUMN omitted_labels text[] NOT NULL DEFAULT '{}';

CREATE TABLE usage_sums (
    until timestamptz NOT NULL REFERENCES summed_periods (until) ON DELETE CASCADE,
    resource text COLLATE "C" NOT NULL,
    first_day timestamptz NOT NULL,
    last_day timestamptz NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    queue text COLLATE "C" NOT NULL,
    cluster_queue text COLLATE "C" NOT NULL,
    flavor text COLLATE "C" NOT NULL,
    labels jsonb NOT NULL,
    amount double precision NOT NULL,
    first_hours double precision NOT NULL,
    last_hours double precision NOT NULL
);
CREATE INDEX usage_sums_by_period ON usage_sums (until, resource);

CREATE TABLE top_charges (
    until timestamptz NOT NULL REFERENCES summed_periods (until) ON DELETE CASCADE,
    resource text COLLATE "C" NOT NULL,
    first_day timestamptz NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    workload text COLLATE "C" NOT NULL,
    attempt integer,
    flavor text COLLATE "C" NOT NULL,
    hours double precision NOT NULL
);
CREATE INDEX top_charges_by_period ON top_charges (until, resource);

/* The building blocks of the functions. They are not part of the interface. */

CREATE FUNCTION day_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_bin('24 hours', moment, 'epoch');

CREATE FUNCTION day_after(moment timestamptz) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
RETURN day_of(moment) + interval '24 hours';

CREATE FUNCTION days_between(started timestamptz, ended timestamptz)
RETURNS TABLE (first_day timestamptz, last_day timestamptz, first_hours double precision, last_hours double precision)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT day_of(started), day_of(ended), seconds_between(started, least(ended, day_after(started))) / 3600,
           seconds_between(day_of(ended), ended) / 3600;
END;

/* The sums stand for the attempts that began after the day of `since`, and ended before the time that this returns.
   Those lie wholly between `since` and `until`. */

CREATE FUNCTION summed_until(since timestamptz, until timestamptz, label text) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT coalesce(max(p.until), '-infinity') FROM summed_periods p
    WHERE p.until <= least(summed_until.until, now(), (SELECT min(ended_at) FROM late_holdings)) AND p.until < (
        SELECT coalesce(min(o.until), 'infinity') FROM summed_periods o
        WHERE o.until > day_after(since) AND label = ANY(o.omitted_labels)
    )
);

/* All other attempts, cut to the period. Only the range index can bound both the start and the end, so the exact
   bound on the end is written in a way that no other index serves. */

CREATE FUNCTION unsummed_usage(since timestamptz, until timestamptz, resource text, summed timestamptz)
RETURNS TABLE (
    namespace text, workload text, attempt integer, owner text, queue text, cluster_queue text, flavor text, labels jsonb,
    amount double precision, started timestamptz, ended timestamptz
) LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    WITH attempts AS (
        SELECT past.* FROM (
            VALUES ('-infinity', least(day_after(since), until), since), (day_after(since), until, summed)
        ) AS edges (started_from, started_before, ended_from), LATERAL (
            SELECT namespace, name, attempt, owner, queue, cluster_queue, labels, usage, admitted_at, ended_at
            FROM past_holdings WHERE admitted_at >= started_from AND admitted_at < started_before
              AND date_bin('1 minute', ended_at, 'epoch') >= date_bin('1 minute', ended_from, 'epoch')
              AND (ended_at >= ended_from) IS TRUE OFFSET 0
        ) past
        UNION ALL
        SELECT namespace, name, attempt, owner, queue, cluster_queue, labels, usage, admitted_at, ended_at
        FROM live_holdings WHERE admitted_at < until
    )
    SELECT namespace, name, attempt, owner, queue, cluster_queue, flavor_of(pair), labels,
           natural_units(pair, (usage->pair)::float8), greatest(admitted_at, since),
           greatest(admitted_at, least(ended_at, until, now()))
    FROM (SELECT *, jsonb_object_keys(usage) AS pair FROM attempts WHERE least(ended_at, until, now()) > since) parts
    WHERE resource_of(pair) = resource;
END;

/* The login may read no table, so these two run as their owner. Their bodies are bound to their objects here and now,
   so a caller's search_path has no say. They are planned without their arguments, so the settings rule out
   a scan of the whole ledger, and a sort where hashing will do. */

CREATE FUNCTION dashboard.usage_between(since timestamptz, until timestamptz, resource text, label text DEFAULT NULL)
RETURNS TABLE (
    day timestamptz, namespace text, owner text, queue text, cluster_queue text, flavor text, label_value text,
    hours double precision
) LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = off SET enable_sort = off SET jit = off
BEGIN ATOMIC
    WITH bound (summed) AS MATERIALIZED (SELECT summed_until(since, until, label))
    SELECT day, namespace, owner, queue, cluster_queue, flavor, label_value,
           sum(CASE day WHEN first_day THEN first_hours WHEN last_day THEN last_hours ELSE 24 * amount END)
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
                FROM bound, unsummed_usage(since, until, resource, summed), days_between(started, ended)
            ) parts GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
        ) alike
    ) days GROUP BY 1, 2, 3, 4, 5, 6, 7;
END;
COMMENT ON FUNCTION dashboard.usage_between IS
'The hours of a resource that were held inside a period, by day in UTC, owner, queue, flavor and the value of a label.';

CREATE FUNCTION dashboard.largest_charges(since timestamptz, until timestamptz, resource text, namespaces text[] DEFAULT NULL)
RETURNS TABLE (namespace text, workload text, attempt integer, flavor text, hours double precision)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH bound (summed) AS MATERIALIZED (SELECT summed_until(since, until, NULL))
    SELECT * FROM (
        SELECT namespace, workload, attempt, flavor, hours
        FROM top_charges c WHERE c.until > day_after(since) AND c.until <= (SELECT summed FROM bound)
          AND c.resource = largest_charges.resource AND first_day > since
        UNION ALL
        SELECT namespace, workload, attempt, flavor, amount * seconds_between(started, ended) / 3600
        FROM bound, unsummed_usage(since, until, resource, summed)
    ) charges WHERE namespaces IS NULL OR namespace = ANY(namespaces) ORDER BY hours DESC LIMIT 50;
END;
COMMENT ON FUNCTION dashboard.largest_charges IS
'The 50 rows of usage_ledger with the most hours of a resource inside a period, in those namespaces or in all.';
