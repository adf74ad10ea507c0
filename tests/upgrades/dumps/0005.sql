CREATE SCHEMA dashboard;
CREATE FUNCTION public.flavor_of(pair text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN split_part(pair, '/'::text, 1);
CREATE FUNCTION public.resource_of(pair text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substr(pair, (strpos(pair, '/'::text) + 1));
CREATE FUNCTION public.natural_units(pair text, units double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (units / (CASE WHEN (public.resource_of(pair) = 'cpu'::text) THEN 1000 ELSE 1 END)::double precision);
CREATE FUNCTION public.parts_of(usage jsonb) RETURNS TABLE(held_flavor text, resource text, amount double precision)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    BEGIN ATOMIC
 SELECT public.flavor_of(jsonb_each.key) AS flavor_of,
     public.resource_of(jsonb_each.key) AS resource_of,
     public.natural_units(jsonb_each.key, (jsonb_each.value)::double precision) AS natural_units
    FROM jsonb_each(parts_of.usage) jsonb_each(key, value)
  OFFSET 0;
END;
CREATE FUNCTION public.by_resource(usage jsonb) RETURNS TABLE(amounts jsonb)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    BEGIN ATOMIC
 SELECT jsonb_object_agg(sums.resource, sums.amount) AS jsonb_object_agg
    FROM ( SELECT parts_of.resource,
             sum(parts_of.amount) AS amount
            FROM public.parts_of(by_resource.usage) parts_of(held_flavor, resource, amount)
           GROUP BY parts_of.resource) sums;
END;
CREATE FUNCTION public.publish_events(step integer, known bigint, most integer, OUT head bigint, OUT trimmed bigint, OUT news text) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '5s'
    AS $$
DECLARE
    moved_now bigint;
BEGIN
    IF (SELECT min(id) FROM new_events) IS NOT NULL THEN
        SELECT feed.head INTO head FROM feed FOR NO KEY UPDATE;
        LOOP
            WITH moved AS (
                DELETE FROM new_events WHERE ctid = ANY(ARRAY(SELECT ctid FROM new_events ORDER BY id LIMIT step))
                RETURNING *
            ), numbered AS (
                INSERT INTO events
                SELECT head + row_number() OVER (ORDER BY id, place), parts[1], parts[2]::uuid, parts[3]::timestamptz,
                       parts[4]::json
                FROM (SELECT id, place, string_to_array(line, chr(9)) AS parts
                      FROM moved, string_to_table(lines, chr(10)) WITH ORDINALITY AS each (line, place) OFFSET 0) split
                RETURNING 1
            )
            SELECT (SELECT count(*) FROM moved), head + (SELECT count(*) FROM numbered) INTO moved_now, head;
            EXIT WHEN moved_now < step;
        END LOOP;
        UPDATE feed SET head = publish_events.head;
    END IF;
    SELECT feed.head, feed.trimmed,
           CASE WHEN known BETWEEN greatest(feed.trimmed, feed.head - most) AND feed.head THEN
               (SELECT coalesce(string_agg(body::text, chr(10) ORDER BY position), '') FROM events
                WHERE position > known)
           END
    INTO head, trimmed, news FROM feed;
END $$;
CREATE FUNCTION public.quantity_value(quantity text) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((rtrim(quantity, 'mkKMGTPEi'::text))::numeric * CASE ltrim(quantity, '0123456789.'::text) WHEN ''::text THEN (1)::numeric WHEN 'm'::text THEN 0.001 WHEN 'k'::text THEN '1000'::numeric WHEN 'M'::text THEN '1000000'::numeric WHEN 'G'::text THEN '1000000000'::numeric WHEN 'T'::text THEN '1000000000000'::numeric WHEN 'P'::text THEN '1000000000000000'::numeric WHEN 'E'::text THEN '1000000000000000000'::numeric WHEN 'Ki'::text THEN (1024)::numeric WHEN 'Mi'::text THEN (1048576)::numeric WHEN 'Gi'::text THEN (1073741824)::numeric WHEN 'Ti'::text THEN ('1099511627776'::bigint)::numeric WHEN 'Pi'::text THEN ('1125899906842624'::bigint)::numeric WHEN 'Ei'::text THEN ('1152921504606846976'::bigint)::numeric ELSE NULL::numeric END);
CREATE FUNCTION public.seconds_between(since timestamp with time zone, until timestamp with time zone) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN date_part('epoch'::text, (until - since));
CREATE TABLE public.past_holdings (
    workload_id bigint NOT NULL,
    uid uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    variant text NOT NULL COLLATE pg_catalog."C",
    flavor text COLLATE pg_catalog."C",
    reservation bigint NOT NULL,
    attempt integer,
    usage jsonb NOT NULL,
    submitted_at timestamp with time zone NOT NULL,
    reserved_at timestamp with time zone NOT NULL,
    admitted_at timestamp with time zone,
    ended_at timestamp with time zone NOT NULL,
    reason text NOT NULL COLLATE pg_catalog."C",
    preemptor_namespace text COLLATE pg_catalog."C",
    preemptor_name text COLLATE pg_catalog."C",
    labels jsonb NOT NULL
);
CREATE VIEW public.ended_holdings AS
 SELECT past_holdings.uid,
    past_holdings.namespace,
    past_holdings.name,
    past_holdings.queue,
    past_holdings.cluster_queue,
    past_holdings.priority,
    past_holdings.variant,
    past_holdings.flavor,
    past_holdings.reservation,
    past_holdings.attempt,
    past_holdings.usage,
    past_holdings.submitted_at,
    past_holdings.reserved_at,
    past_holdings.admitted_at,
    past_holdings.ended_at,
    past_holdings.reason,
    past_holdings.preemptor_namespace,
    past_holdings.preemptor_name,
    past_holdings.labels
   FROM public.past_holdings;
CREATE TABLE public.submissions (
    workload_id bigint NOT NULL,
    document json NOT NULL,
    labels jsonb NOT NULL
);
CREATE TABLE public.variants (
    workload_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    rank integer NOT NULL,
    flavors json,
    flavor text COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    queue_number bigint NOT NULL,
    shape bigint,
    reservation bigint,
    reserved_at timestamp with time zone,
    assignment json NOT NULL,
    usage json NOT NULL,
    checks json NOT NULL,
    receipt json,
    preempted boolean NOT NULL,
    rejected boolean NOT NULL,
    not_before timestamp with time zone,
    CONSTRAINT variants_hold_quota_by_a_reservation CHECK (((reservation IS NOT NULL) = (state = ANY (ARRAY['QuotaReserved'::text, 'Admitted'::text, 'Evicting'::text])))),
    CONSTRAINT variants_wait_only_while_pending CHECK (((shape IS NULL) OR (state = 'Pending'::text)))
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='5000', vacuum_index_cleanup='on');
CREATE TABLE public.workloads (
    id bigint NOT NULL,
    uid uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    pod_sets json NOT NULL,
    terms json NOT NULL,
    active boolean NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    message text,
    outcome text COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    evictions integer NOT NULL,
    pinned_variant text COLLATE pg_catalog."C",
    pinned_flavor text COLLATE pg_catalog."C",
    run json NOT NULL,
    starting boolean NOT NULL,
    strikes integer NOT NULL,
    strike_epoch bigint,
    layout bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    admitted_at timestamp with time zone,
    finished_at timestamp with time zone,
    due_at timestamp with time zone,
    version bigint NOT NULL,
    CONSTRAINT workloads_finish_with_an_outcome CHECK (((state = 'Finished'::text) = (outcome IS NOT NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='5000', vacuum_index_cleanup='on');
CREATE VIEW public.live_holdings AS
 SELECT w.uid,
    w.namespace,
    w.name,
    w.queue,
    w.cluster_queue,
    w.priority,
    v.name AS variant,
    v.flavor,
    v.reservation,
        CASE
            WHEN (v.state <> 'QuotaReserved'::text) THEN w.attempt
            ELSE NULL::integer
        END AS attempt,
    (v.usage)::jsonb AS usage,
    w.created_at AS submitted_at,
    v.reserved_at,
        CASE
            WHEN (v.state <> 'QuotaReserved'::text) THEN w.admitted_at
            ELSE NULL::timestamp with time zone
        END AS admitted_at,
    NULL::timestamp with time zone AS ended_at,
    (
        CASE
            WHEN (v.state = 'Evicting'::text) THEN
            CASE
                WHEN ((w.run ->> 'ending'::text) = 'Succeeded'::text) THEN 'Finished'::text
                ELSE ((w.run -> 'eviction'::text) ->> 'reason'::text)
            END
            ELSE NULL::text
        END COLLATE "C") AS reason,
    (
        CASE
            WHEN (v.state = 'Evicting'::text) THEN (((w.run -> 'eviction'::text) -> 'preemptor'::text) ->> 'namespace'::text)
            ELSE NULL::text
        END COLLATE "C") AS preemptor_namespace,
    (
        CASE
            WHEN (v.state = 'Evicting'::text) THEN (((w.run -> 'eviction'::text) -> 'preemptor'::text) ->> 'name'::text)
            ELSE NULL::text
        END COLLATE "C") AS preemptor_name,
    s.labels
   FROM ((public.variants v
     JOIN public.workloads w ON ((w.id = v.workload_id)))
     LEFT JOIN public.submissions s ON ((s.workload_id = w.id)))
  WHERE (v.reservation IS NOT NULL);
CREATE VIEW public.holdings AS
 SELECT h.uid,
    h.namespace,
    h.name,
    h.queue,
    h.cluster_queue,
    h.priority,
    h.variant,
    h.flavor,
    h.reservation,
    h.attempt,
    h.usage,
    h.submitted_at,
    h.reserved_at,
    h.admitted_at,
    h.ended_at,
    h.reason,
    h.preemptor_namespace,
    h.preemptor_name,
    h.labels,
    by_resource.amounts
   FROM (public.ended_holdings h
     LEFT JOIN LATERAL public.by_resource(h.usage) by_resource(amounts) ON (true))
UNION ALL
 SELECT h.uid,
    h.namespace,
    h.name,
    h.queue,
    h.cluster_queue,
    h.priority,
    h.variant,
    h.flavor,
    h.reservation,
    h.attempt,
    h.usage,
    h.submitted_at,
    h.reserved_at,
    h.admitted_at,
    h.ended_at,
    h.reason,
    h.preemptor_namespace,
    h.preemptor_name,
    h.labels,
    by_resource.amounts
   FROM (public.live_holdings h
     LEFT JOIN LATERAL public.by_resource(h.usage) by_resource(amounts) ON (true));
CREATE VIEW dashboard.admissions AS
 SELECT holdings.admitted_at AS "time",
    holdings.namespace,
    holdings.name AS workload,
    holdings.uid,
    holdings.queue,
    holdings.cluster_queue,
    holdings.priority,
    holdings.attempt,
    holdings.variant,
        CASE
            WHEN (holdings.attempt = 1) THEN GREATEST((0)::double precision, public.seconds_between(holdings.submitted_at, holdings.admitted_at))
            ELSE NULL::double precision
        END AS wait_seconds,
    holdings.ended_at AS ended,
    holdings.reason
   FROM public.holdings
  WHERE ((holdings.admitted_at IS NOT NULL) AND (holdings.reason IS DISTINCT FROM 'PodsReclaimed'::text));
CREATE TABLE public.objects (
    kind text NOT NULL COLLATE pg_catalog."C",
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body json,
    revision bigint NOT NULL
);
CREATE VIEW public.quota_nodes AS
 SELECT objects.kind,
    objects.name,
    (COALESCE(((objects.body -> 'spec'::text) ->> 'cohortName'::text), ((objects.body -> 'spec'::text) ->> 'parentName'::text)) COLLATE "C") AS parent,
    (objects.body -> 'spec'::text) AS spec
   FROM public.objects
  WHERE ((objects.kind = ANY (ARRAY['ClusterQueue'::text, 'Cohort'::text])) AND (objects.body IS NOT NULL));
CREATE VIEW public.cohort_members AS
 WITH RECURSIVE below(cohort, kind, name) AS (
         SELECT top.top,
            quota_nodes.kind,
            quota_nodes.name
           FROM public.quota_nodes,
            LATERAL unnest(ARRAY[quota_nodes.parent,
                CASE
                    WHEN (quota_nodes.kind = 'Cohort'::text) THEN quota_nodes.name
                    ELSE NULL::text
                END]) top(top)
          WHERE (top.top IS NOT NULL)
        UNION
         SELECT n.parent,
            b.kind,
            b.name
           FROM (below b
             JOIN public.quota_nodes n ON (((n.kind = 'Cohort'::text) AND (n.name = b.cohort))))
          WHERE (n.parent IS NOT NULL)
        )
 SELECT below.cohort,
    below.kind,
    below.name
   FROM below;
CREATE VIEW public.held_quota AS
 SELECT variants.cluster_queue,
    json_each_text.key AS pair,
    public.natural_units(json_each_text.key, sum((json_each_text.value)::double precision)) AS used,
    public.natural_units(json_each_text.key, COALESCE(sum((json_each_text.value)::double precision) FILTER (WHERE (variants.state = 'QuotaReserved'::text)), (0)::double precision)) AS reserved
   FROM public.variants,
    LATERAL json_each_text(variants.usage) json_each_text(key, value)
  WHERE (variants.reservation IS NOT NULL)
  GROUP BY variants.cluster_queue, json_each_text.key;
CREATE VIEW public.quotas AS
 SELECT n.kind,
    n.name,
    (((f.value ->> 'name'::text) || '/'::text) || (r.value ->> 'name'::text)) AS pair,
    (public.quantity_value((r.value ->> 'nominalQuota'::text)))::double precision AS nominal,
    (public.quantity_value((r.value ->> 'borrowingLimit'::text)))::double precision AS borrowing_limit,
    (public.quantity_value((r.value ->> 'lendingLimit'::text)))::double precision AS lending_limit
   FROM public.quota_nodes n,
    LATERAL json_array_elements((n.spec -> 'resourceGroups'::text)) g(value),
    LATERAL json_array_elements((g.value -> 'flavors'::text)) f(value),
    LATERAL json_array_elements((f.value -> 'resources'::text)) r(value);
CREATE VIEW dashboard.cohort_usage AS
 WITH totals AS (
         SELECT b.cohort,
            parts.pair,
            sum(parts.nominal) AS total,
            sum(parts.used) AS used,
            sum(parts.reserved) AS reserved,
            COALESCE(sum(parts.nominal) FILTER (WHERE is_own.own), (0)::double precision) AS nominal,
            max(parts.borrowing_limit) FILTER (WHERE is_own.own) AS borrowing_limit,
            max(parts.lending_limit) FILTER (WHERE is_own.own) AS lending_limit
           FROM (public.cohort_members b
             JOIN ( SELECT quotas.kind,
                    quotas.name,
                    quotas.pair,
                    quotas.nominal,
                    0 AS used,
                    0 AS reserved,
                    quotas.borrowing_limit,
                    quotas.lending_limit
                   FROM public.quotas
                UNION ALL
                 SELECT 'ClusterQueue'::text,
                    held_quota.cluster_queue,
                    held_quota.pair,
                    0,
                    held_quota.used,
                    held_quota.reserved,
                    NULL::double precision,
                    NULL::double precision
                   FROM public.held_quota) parts USING (kind, name)),
            LATERAL ( SELECT ((b.kind = 'Cohort'::text) AND (b.name = b.cohort)) AS "?column?") is_own(own)
          GROUP BY b.cohort, parts.pair
        )
 SELECT totals.cohort,
    n.parent,
    public.flavor_of(totals.pair) AS flavor,
    public.resource_of(totals.pair) AS resource,
    totals.nominal,
    totals.total AS effective_total,
    totals.used,
    totals.reserved,
    GREATEST((0)::double precision, (totals.used - totals.total)) AS borrowed,
    totals.borrowing_limit,
    totals.lending_limit
   FROM (totals
     LEFT JOIN public.quota_nodes n ON (((n.kind = 'Cohort'::text) AND (n.name = totals.cohort))));
CREATE TABLE public.cohort_samples (
    "time" timestamp with time zone NOT NULL,
    cohort text NOT NULL COLLATE pg_catalog."C",
    pairs text[] NOT NULL,
    effective_total double precision[] NOT NULL,
    used double precision[] NOT NULL
);
CREATE VIEW dashboard.cohort_utilisation AS
 SELECT cohort_samples."time",
    cohort_samples.cohort,
    public.flavor_of(each.pair) AS flavor,
    public.resource_of(each.pair) AS resource,
    each.effective_total,
    each.used,
    (each.used / NULLIF(each.effective_total, (0)::double precision)) AS utilisation
   FROM public.cohort_samples,
    LATERAL UNNEST(cohort_samples.pairs, cohort_samples.effective_total, cohort_samples.used) each(pair, effective_total, used);
CREATE VIEW dashboard.evictions AS
 SELECT COALESCE(holdings.ended_at, statement_timestamp()) AS "time",
    holdings.namespace,
    holdings.name AS victim,
    holdings.uid,
    holdings.cluster_queue,
    holdings.priority,
    holdings.attempt,
    holdings.variant,
    holdings.reason,
    holdings.preemptor_namespace,
    holdings.preemptor_name AS preemptor,
    GREATEST((0)::double precision, public.seconds_between(holdings.admitted_at, COALESCE(holdings.ended_at, statement_timestamp()))) AS lost_seconds,
    ( SELECT jsonb_object_agg(jsonb_each.key, ((jsonb_each.value)::double precision * GREATEST((0)::double precision, public.seconds_between(holdings.admitted_at, COALESCE(holdings.ended_at, statement_timestamp()))))) AS jsonb_object_agg
           FROM jsonb_each(holdings.amounts) jsonb_each(key, value)) AS lost_resource_seconds
   FROM public.holdings
  WHERE ((holdings.admitted_at IS NOT NULL) AND (holdings.reason <> ALL (ARRAY['Finished'::text, 'PodsReclaimed'::text])));
CREATE TABLE public.cluster_queues (
    name text NOT NULL COLLATE pg_catalog."C",
    domain text NOT NULL COLLATE pg_catalog."C",
    usage jsonb DEFAULT '{}'::jsonb NOT NULL,
    preemptor jsonb,
    layout bigint NOT NULL
)
WITH (fillfactor='50');
CREATE VIEW dashboard.queue_depth AS
 SELECT members.cluster_queue,
    members.namespace,
    members.queue,
    count(*) FILTER (WHERE (members.state = 'Pending'::text)) AS pending,
    count(*) FILTER (WHERE (members.state = 'QuotaReserved'::text)) AS reserved,
    count(*) FILTER (WHERE (members.state = 'Admitted'::text)) AS admitted,
    count(*) FILTER (WHERE (members.state = 'Evicting'::text)) AS evicting,
    count(*) FILTER (WHERE (members.state = 'Inactive'::text)) AS inactive,
    public.seconds_between(min(members.created_at) FILTER (WHERE (members.state = 'Pending'::text)), statement_timestamp()) AS oldest_pending_seconds
   FROM ( SELECT (((objects.body -> 'spec'::text) ->> 'clusterQueue'::text) COLLATE "C") AS cluster_queue,
            objects.namespace,
            objects.name AS queue,
            NULL::text AS state,
            NULL::timestamp with time zone AS created_at
           FROM public.objects
          WHERE ((objects.kind = 'LocalQueue'::text) AND (objects.body IS NOT NULL))
        UNION ALL
         SELECT w.cluster_queue,
            w.namespace,
            w.queue,
            w.state,
            w.created_at
           FROM (public.cluster_queues q
             JOIN public.workloads w ON ((w.cluster_queue = q.name)))
          WHERE (w.state = ANY (ARRAY['Pending'::text, 'QuotaReserved'::text, 'Admitted'::text, 'Evicting'::text, 'Inactive'::text]))) members
  GROUP BY members.cluster_queue, members.namespace, members.queue;
CREATE TABLE public.samples (
    "time" timestamp with time zone NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    pending integer NOT NULL,
    reserved integer NOT NULL,
    admitted integer NOT NULL,
    pairs text[] NOT NULL,
    nominal double precision[] NOT NULL,
    used double precision[] NOT NULL,
    evicting integer DEFAULT 0 NOT NULL
);
CREATE VIEW dashboard.queue_depth_history AS
 SELECT samples."time",
    samples.cluster_queue,
    samples.pending,
    samples.reserved,
    samples.admitted,
    samples.evicting
   FROM public.samples;
CREATE VIEW dashboard.quota_usage AS
 SELECT n.name AS cluster_queue,
    n.parent AS cohort,
    public.flavor_of(totals.pair) AS flavor,
    public.resource_of(totals.pair) AS resource,
    totals.nominal,
    totals.used,
    totals.reserved,
    GREATEST((0)::double precision, (totals.used - totals.nominal)) AS borrowed,
    totals.borrowing_limit,
    totals.lending_limit
   FROM (public.quota_nodes n
     JOIN ( SELECT parts.name,
            parts.pair,
            sum(parts.nominal) AS nominal,
            sum(parts.used) AS used,
            sum(parts.reserved) AS reserved,
            max(parts.borrowing_limit) AS borrowing_limit,
            max(parts.lending_limit) AS lending_limit
           FROM ( SELECT quotas.name,
                    quotas.pair,
                    quotas.nominal,
                    0 AS used,
                    0 AS reserved,
                    quotas.borrowing_limit,
                    quotas.lending_limit
                   FROM public.quotas
                  WHERE (quotas.kind = 'ClusterQueue'::text)
                UNION ALL
                 SELECT held_quota.cluster_queue,
                    held_quota.pair,
                    0,
                    held_quota.used,
                    held_quota.reserved,
                    NULL::double precision,
                    NULL::double precision
                   FROM public.held_quota) parts
          GROUP BY parts.name, parts.pair) totals ON (((n.kind = 'ClusterQueue'::text) AND (totals.name = n.name))));
CREATE VIEW dashboard.race_entries AS
 SELECT holdings.reserved_at AS "time",
    holdings.namespace,
    holdings.name AS workload,
    holdings.uid,
    holdings.cluster_queue,
    COALESCE(holdings.flavor, holdings.variant) AS flavor,
    holdings.reservation,
        CASE
            WHEN (holdings.admitted_at IS NOT NULL) THEN 'Won'::text
            WHEN (holdings.ended_at IS NULL) THEN 'Racing'::text
            WHEN (holdings.reason = 'LostRace'::text) THEN 'Lost'::text
            ELSE 'Withdrew'::text
        END AS result,
    GREATEST((0)::double precision, public.seconds_between(holdings.reserved_at, COALESCE(holdings.admitted_at, holdings.ended_at, statement_timestamp()))) AS seconds,
    holdings.reason,
    holdings.amounts
   FROM public.holdings
  WHERE (((holdings.flavor IS NOT NULL) OR (holdings.variant <> 'default'::text)) AND (holdings.reason IS DISTINCT FROM 'PodsReclaimed'::text));
CREATE VIEW dashboard.race_losses AS
 SELECT past_holdings.ended_at AS "time",
    past_holdings.namespace,
    past_holdings.name AS workload,
    past_holdings.cluster_queue,
    COALESCE(past_holdings.flavor, past_holdings.variant) AS flavor,
    parts_of.resource,
    (parts_of.amount * public.seconds_between(past_holdings.reserved_at, past_holdings.ended_at)) AS quota_seconds
   FROM public.past_holdings,
    LATERAL public.parts_of(past_holdings.usage) parts_of(held_flavor, resource, amount)
  WHERE (past_holdings.reason = 'LostRace'::text);
CREATE VIEW dashboard.races AS
 SELECT entries.cluster_queue,
    entries.flavor,
    entries.entered,
    entries.won,
    entries.lost,
    entries.mean_seconds_to_ready,
    entries.p95_seconds_to_ready,
    COALESCE(losses.quota_seconds, '{}'::jsonb) AS loser_quota_seconds,
    entries.migrations
   FROM (( SELECT race_entries.cluster_queue,
            race_entries.flavor,
            count(*) AS entered,
            count(*) FILTER (WHERE (race_entries.result = 'Won'::text)) AS won,
            count(*) FILTER (WHERE (race_entries.result = 'Lost'::text)) AS lost,
            count(*) FILTER (WHERE (race_entries.reason = 'Migrated'::text)) AS migrations,
            avg(race_entries.seconds) FILTER (WHERE (race_entries.result = 'Won'::text)) AS mean_seconds_to_ready,
            percentile_cont((0.95)::double precision) WITHIN GROUP (ORDER BY race_entries.seconds) FILTER (WHERE (race_entries.result = 'Won'::text)) AS p95_seconds_to_ready
           FROM dashboard.race_entries
          GROUP BY race_entries.cluster_queue, race_entries.flavor) entries
     LEFT JOIN ( SELECT sums.cluster_queue,
            sums.flavor,
            jsonb_object_agg(sums.resource, sums.total) AS quota_seconds
           FROM ( SELECT race_losses.cluster_queue,
                    race_losses.flavor,
                    race_losses.resource,
                    sum(race_losses.quota_seconds) AS total
                   FROM dashboard.race_losses
                  GROUP BY race_losses.cluster_queue, race_losses.flavor, race_losses.resource) sums
          GROUP BY sums.cluster_queue, sums.flavor) losses USING (cluster_queue, flavor));
CREATE VIEW dashboard.throughput AS
 SELECT counts."time",
    counts.cluster_queue,
    (sum(counts.submitted))::bigint AS submitted,
    (sum(counts.admitted))::bigint AS admitted,
    (sum(counts.finished))::bigint AS finished,
    (sum(counts.evicted))::bigint AS evicted
   FROM ( SELECT date_bin('00:01:00'::interval, workloads.created_at, '1970-01-01 00:00:00+00'::timestamp with time zone) AS "time",
            workloads.cluster_queue,
            count(*) AS submitted,
            0 AS admitted,
            0 AS finished,
            0 AS evicted
           FROM public.workloads
          GROUP BY (date_bin('00:01:00'::interval, workloads.created_at, '1970-01-01 00:00:00+00'::timestamp with time zone)), workloads.cluster_queue
        UNION ALL
         SELECT date_bin('00:01:00'::interval, admissions."time", '1970-01-01 00:00:00+00'::timestamp with time zone) AS date_bin,
            admissions.cluster_queue,
            0,
            count(*) AS count,
            0,
            0
           FROM dashboard.admissions
          GROUP BY (date_bin('00:01:00'::interval, admissions."time", '1970-01-01 00:00:00+00'::timestamp with time zone)), admissions.cluster_queue
        UNION ALL
         SELECT date_bin('00:01:00'::interval, workloads.finished_at, '1970-01-01 00:00:00+00'::timestamp with time zone) AS date_bin,
            workloads.cluster_queue,
            0,
            0,
            count(*) AS count,
            0
           FROM public.workloads
          WHERE (workloads.finished_at IS NOT NULL)
          GROUP BY (date_bin('00:01:00'::interval, workloads.finished_at, '1970-01-01 00:00:00+00'::timestamp with time zone)), workloads.cluster_queue
        UNION ALL
         SELECT date_bin('00:01:00'::interval, evictions."time", '1970-01-01 00:00:00+00'::timestamp with time zone) AS date_bin,
            evictions.cluster_queue,
            0,
            0,
            0,
            count(*) AS count
           FROM dashboard.evictions
          GROUP BY (date_bin('00:01:00'::interval, evictions."time", '1970-01-01 00:00:00+00'::timestamp with time zone)), evictions.cluster_queue) counts
  GROUP BY counts."time", counts.cluster_queue;
CREATE VIEW public.holding_parts AS
 SELECT ended_holdings.uid,
    ended_holdings.namespace,
    ended_holdings.name,
    ended_holdings.queue,
    ended_holdings.cluster_queue,
    ended_holdings.priority,
    ended_holdings.variant,
    ended_holdings.flavor,
    ended_holdings.reservation,
    ended_holdings.attempt,
    ended_holdings.usage,
    ended_holdings.submitted_at,
    ended_holdings.reserved_at,
    ended_holdings.admitted_at,
    ended_holdings.ended_at,
    ended_holdings.reason,
    ended_holdings.preemptor_namespace,
    ended_holdings.preemptor_name,
    ended_holdings.labels,
    parts_of.held_flavor,
    parts_of.resource,
    parts_of.amount
   FROM public.ended_holdings,
    LATERAL public.parts_of(ended_holdings.usage) parts_of(held_flavor, resource, amount)
UNION ALL
 SELECT live_holdings.uid,
    live_holdings.namespace,
    live_holdings.name,
    live_holdings.queue,
    live_holdings.cluster_queue,
    live_holdings.priority,
    live_holdings.variant,
    live_holdings.flavor,
    live_holdings.reservation,
    live_holdings.attempt,
    live_holdings.usage,
    live_holdings.submitted_at,
    live_holdings.reserved_at,
    live_holdings.admitted_at,
    live_holdings.ended_at,
    live_holdings.reason,
    live_holdings.preemptor_namespace,
    live_holdings.preemptor_name,
    live_holdings.labels,
    parts_of.held_flavor,
    parts_of.resource,
    parts_of.amount
   FROM public.live_holdings,
    LATERAL public.parts_of(live_holdings.usage) parts_of(held_flavor, resource, amount);
CREATE VIEW dashboard.usage_ledger AS
 SELECT holding_parts.namespace,
    holding_parts.name AS workload,
    holding_parts.uid,
    holding_parts.attempt,
    holding_parts.queue,
    holding_parts.cluster_queue,
    holding_parts.held_flavor AS flavor,
    holding_parts.resource,
    holding_parts.amount,
    holding_parts.admitted_at AS started,
    holding_parts.ended_at AS ended,
    (holding_parts.amount * GREATEST((0)::double precision, public.seconds_between(holding_parts.admitted_at, COALESCE(holding_parts.ended_at, statement_timestamp())))) AS resource_seconds,
    holding_parts.labels
   FROM public.holding_parts
  WHERE (holding_parts.admitted_at IS NOT NULL);
CREATE VIEW dashboard.utilisation AS
 SELECT samples."time",
    samples.cluster_queue,
    public.flavor_of(each.pair) AS flavor,
    public.resource_of(each.pair) AS resource,
    each.nominal,
    each.used,
    (each.used / NULLIF(each.nominal, (0)::double precision)) AS utilisation
   FROM public.samples,
    LATERAL UNNEST(samples.pairs, samples.nominal, samples.used) each(pair, nominal, used);
CREATE VIEW dashboard.wait_times AS
 SELECT admissions.cluster_queue,
    count(*) AS workloads,
    avg(admissions.wait_seconds) AS mean_seconds,
    percentile_cont((0.5)::double precision) WITHIN GROUP (ORDER BY admissions.wait_seconds) AS p50_seconds,
    percentile_cont((0.9)::double precision) WITHIN GROUP (ORDER BY admissions.wait_seconds) AS p90_seconds,
    percentile_cont((0.95)::double precision) WITHIN GROUP (ORDER BY admissions.wait_seconds) AS p95_seconds,
    percentile_cont((0.99)::double precision) WITHIN GROUP (ORDER BY admissions.wait_seconds) AS p99_seconds,
    max(admissions.wait_seconds) AS max_seconds
   FROM dashboard.admissions
  WHERE ((admissions.attempt = 1) AND (admissions."time" > (statement_timestamp() - '24:00:00'::interval)) AND ((admissions.ended IS NULL) OR (admissions.ended > (statement_timestamp() - '24:00:00'::interval))))
  GROUP BY admissions.cluster_queue;
CREATE VIEW dashboard.workloads AS
 SELECT w.namespace,
    w.name,
    w.uid,
    w.queue,
    w.cluster_queue,
    w.state,
    w.reason,
    w.outcome,
    w.priority,
    w.pinned_flavor,
    w.created_at,
    first.first_admitted_at,
    w.admitted_at,
    w.finished_at,
    GREATEST((0)::double precision, public.seconds_between(w.created_at, COALESCE(first.first_admitted_at, w.finished_at, statement_timestamp()))) AS wait_seconds,
    w.attempt AS attempts,
    w.evictions,
    s.labels
   FROM (public.workloads w
     LEFT JOIN public.submissions s ON ((s.workload_id = w.id))),
    LATERAL ( SELECT
                CASE
                    WHEN (w.attempt > 1) THEN ((w.run ->> 'first_admitted_at'::text))::timestamp with time zone
                    ELSE w.admitted_at
                END AS admitted_at) first(first_admitted_at);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.catalog (
    revision bigint NOT NULL
);
CREATE TABLE public.contact (
    reachable_at timestamp with time zone
);
CREATE TABLE public.domains (
    name text NOT NULL COLLATE pg_catalog."C",
    epoch bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    error text,
    retry_at timestamp with time zone
)
WITH (fillfactor='50');
CREATE TABLE public.events (
    "position" bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    uid uuid NOT NULL,
    "time" timestamp with time zone NOT NULL,
    body json NOT NULL
);
CREATE TABLE public.feed (
    head bigint NOT NULL,
    trimmed bigint NOT NULL
);
CREATE TABLE public.hook_calls (
    id bigint NOT NULL,
    reservation bigint NOT NULL,
    check_name text NOT NULL COLLATE pg_catalog."C",
    body json NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    in_flight boolean DEFAULT false NOT NULL,
    error text,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
ALTER TABLE public.hook_calls ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.hook_calls_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.leases (
    workload_id bigint NOT NULL,
    attempt integer NOT NULL,
    expires_at timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE TABLE public.new_events (
    id bigint NOT NULL,
    lines text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false', toast.vacuum_truncate='false');
ALTER TABLE ONLY public.new_events ALTER COLUMN lines SET STORAGE EXTERNAL;
ALTER TABLE public.new_events ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.new_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE public.numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.sampling (
    sampled_at timestamp with time zone NOT NULL,
    thinned_until timestamp with time zone NOT NULL,
    saw bigint[]
);
CREATE TABLE public.shapes (
    key bigint NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    parked boolean NOT NULL,
    outline json
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE TABLE public.tallies (
    metric text NOT NULL COLLATE pg_catalog."C",
    labels text[] NOT NULL,
    bound double precision NOT NULL,
    count bigint NOT NULL,
    total double precision NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.tallying (
    "position" bigint NOT NULL
);
CREATE TABLE public.tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    role text NOT NULL COLLATE pg_catalog."C",
    namespaces text[],
    created_at timestamp with time zone NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone
);
CREATE TABLE public.wakeups (
    id bigint NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    origin bigint,
    causes json NOT NULL,
    shapes json NOT NULL,
    released json NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
ALTER TABLE public.wakeups ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.wakeups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.workers (
    name text NOT NULL COLLATE pg_catalog."C",
    queues text[] NOT NULL,
    version text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
INSERT INTO public.alembic_version (version_num) VALUES
	('0005');
INSERT INTO public.catalog (revision) VALUES
	(2);
INSERT INTO public.cluster_queues (name, domain, usage, preemptor, layout) VALUES
	('hold', 'queue/hold', '{"fast/cpu": 1000, "slow/cpu": 2000}', NULL, -8013935807189469310),
	('hooked', 'queue/hooked', '{"cloud/cpu": 1000}', NULL, -8342692344162406131),
	('team', 'cohort/org', '{"std/cpu": 4000}', '{"demand": {"std/cpu": 3000}, "variant": "default", "workload_id": 174}', -8342692344162406131),
	('move', 'queue/move', '{"best/cpu": 1000, "worst/cpu": 1000}', NULL, 3094461458949445655);
INSERT INTO public.cohort_samples ("time", cohort, pairs, effective_total, used) VALUES
	('2025-06-01 00:00:45+00', 'org', '{std/cpu,std/memory}', '{5,8589934592}', '{4,0}');
INSERT INTO public.contact (reachable_at) VALUES
	(NULL);
INSERT INTO public.domains (name, epoch, failures, error, retry_at) VALUES
	('queue/hold', 150, 0, NULL, NULL),
	('queue/hooked', 158, 0, NULL, NULL),
	('cohort/org', 176, 0, NULL, NULL),
	('queue/move', 166, 0, NULL, NULL);
INSERT INTO public.events ("position", namespace, uid, "time", body) VALUES
	(1, 'default', '1aafd157-a393-4ddd-ba2c-597d381454f3', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"succeeded","uid":"1aafd157-a393-4ddd-ba2c-597d381454f3","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(2, 'default', '1bab3a15-ca88-4b1e-bde8-b5e04b53ed34', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"failed","uid":"1bab3a15-ca88-4b1e-bde8-b5e04b53ed34","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(3, 'default', 'a3fc0b0f-ad54-411b-9c9f-840c4e59ba27', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"deleted","uid":"a3fc0b0f-ad54-411b-9c9f-840c4e59ba27","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(4, 'default', '1aafd157-a393-4ddd-ba2c-597d381454f3', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"succeeded","uid":"1aafd157-a393-4ddd-ba2c-597d381454f3","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":5,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(5, 'default', '1bab3a15-ca88-4b1e-bde8-b5e04b53ed34', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"failed","uid":"1bab3a15-ca88-4b1e-bde8-b5e04b53ed34","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":6,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(6, 'default', 'a3fc0b0f-ad54-411b-9c9f-840c4e59ba27', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"deleted","uid":"a3fc0b0f-ad54-411b-9c9f-840c4e59ba27","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":7,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(7, 'default', '1aafd157-a393-4ddd-ba2c-597d381454f3', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"succeeded","uid":"1aafd157-a393-4ddd-ba2c-597d381454f3","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":5,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Succeeded"}'),
	(8, 'default', '1bab3a15-ca88-4b1e-bde8-b5e04b53ed34', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"failed","uid":"1bab3a15-ca88-4b1e-bde8-b5e04b53ed34","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":6,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Failed"}'),
	(9, 'default', 'a3fc0b0f-ad54-411b-9c9f-840c4e59ba27', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"deleted","uid":"a3fc0b0f-ad54-411b-9c9f-840c4e59ba27","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":7,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Cancelled"}'),
	(10, 'default', 'a3fc0b0f-ad54-411b-9c9f-840c4e59ba27', '2025-06-01 00:00:10+00', '{"type":"Deleted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"deleted","uid":"a3fc0b0f-ad54-411b-9c9f-840c4e59ba27","clusterQueue":"team","attempt":1,"reason":"Deleted"}'),
	(11, 'default', '4ddf4718-7dc7-4849-acb8-d3e8ac40d18b', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"evicting","uid":"4ddf4718-7dc7-4849-acb8-d3e8ac40d18b","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(12, 'default', '92eddca4-efa2-46b5-b44f-785101d4e4c4', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"leased","uid":"92eddca4-efa2-46b5-b44f-785101d4e4c4","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(13, 'default', '6b41415d-9a9e-4ab1-afdd-e33373098ae2', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"inactive","uid":"6b41415d-9a9e-4ab1-afdd-e33373098ae2","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(14, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(15, 'default', '346344a6-5fca-44ac-ac14-c18277652ca1', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"346344a6-5fca-44ac-ac14-c18277652ca1","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(16, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(17, 'default', '65cbc4da-148d-47fe-a689-957fd574a1b2', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"ahead","uid":"65cbc4da-148d-47fe-a689-957fd574a1b2","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(18, 'default', 'f50d32e7-951b-4f6d-a5e9-53067da254bb', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"migrated","uid":"f50d32e7-951b-4f6d-a5e9-53067da254bb","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(19, 'default', '24ce853b-b991-4349-b439-d5b827aa953f', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"provisioning","uid":"24ce853b-b991-4349-b439-d5b827aa953f","clusterQueue":"hooked","attempt":0,"reason":"Submitted"}'),
	(20, 'default', 'c71325ae-ae6e-4a21-9404-945fce44c34b', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"released","uid":"c71325ae-ae6e-4a21-9404-945fce44c34b","clusterQueue":"hooked","attempt":0,"reason":"Submitted"}'),
	(21, 'default', '92eddca4-efa2-46b5-b44f-785101d4e4c4', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"leased","uid":"92eddca4-efa2-46b5-b44f-785101d4e4c4","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":47,"podSets":{"main":{"count":3,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(22, 'default', '4ddf4718-7dc7-4849-acb8-d3e8ac40d18b', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"evicting","uid":"4ddf4718-7dc7-4849-acb8-d3e8ac40d18b","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":48,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(23, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":54,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(24, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":55,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(25, 'default', '346344a6-5fca-44ac-ac14-c18277652ca1', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"346344a6-5fca-44ac-ac14-c18277652ca1","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":56,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(26, 'default', '346344a6-5fca-44ac-ac14-c18277652ca1', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"346344a6-5fca-44ac-ac14-c18277652ca1","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":57,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(27, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":58,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(28, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":59,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(29, 'default', '24ce853b-b991-4349-b439-d5b827aa953f', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"provisioning","uid":"24ce853b-b991-4349-b439-d5b827aa953f","clusterQueue":"hooked","attempt":0,"reason":"QuotaReserved","variant":"default","reservation":62,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(30, 'default', 'c71325ae-ae6e-4a21-9404-945fce44c34b', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"released","uid":"c71325ae-ae6e-4a21-9404-945fce44c34b","clusterQueue":"hooked","attempt":0,"reason":"QuotaReserved","variant":"default","reservation":63,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(31, 'default', '65cbc4da-148d-47fe-a689-957fd574a1b2', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"ahead","uid":"65cbc4da-148d-47fe-a689-957fd574a1b2","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"best","reservation":70,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}},"waitSeconds":0.0}'),
	(32, 'default', 'f50d32e7-951b-4f6d-a5e9-53067da254bb', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"migrated","uid":"f50d32e7-951b-4f6d-a5e9-53067da254bb","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"worst","reservation":71,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"waitSeconds":0.0}'),
	(33, 'default', '92eddca4-efa2-46b5-b44f-785101d4e4c4', '2025-06-01 00:00:20+00', '{"type":"Updated","time":"2025-06-01T00:00:20Z","namespace":"default","name":"leased","uid":"92eddca4-efa2-46b5-b44f-785101d4e4c4","clusterQueue":"team","attempt":1,"reason":"PodsReclaimed","message":"1 of main given back","variant":"default","reservation":47,"podSets":{"main":{"count":2,"flavors":{"cpu":"std"}}}}'),
	(34, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":0,"reason":"CheckReady","message":"it''s 100% \\ é\n","variant":"slow","reservation":55,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"check":"capacity"}'),
	(35, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:20+00', '{"type":"Admitted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":1,"reason":"Admitted","variant":"slow","reservation":55,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"waitSeconds":10.0}'),
	(36, 'default', 'a8ad0587-9e34-4d24-b42d-41263df61eda', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"a8ad0587-9e34-4d24-b42d-41263df61eda","clusterQueue":"hold","attempt":1,"reason":"LostRace","message":"slow was admitted","variant":"fast","reservation":54,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(37, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"CheckRetry","variant":"fast","reservation":58,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}},"check":"capacity"}'),
	(38, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"CheckRetry","message":"check capacity answered Retry","variant":"fast","reservation":58,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(39, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"CheckRejected","variant":"slow","reservation":59,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"check":"capacity"}'),
	(40, 'default', 'fc1115d0-e996-49e4-a903-08379be1b6da', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"fc1115d0-e996-49e4-a903-08379be1b6da","clusterQueue":"hold","attempt":0,"reason":"CheckRejected","message":"check capacity answered Rejected","variant":"slow","reservation":59,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(41, 'default', '65cbc4da-148d-47fe-a689-957fd574a1b2', '2025-06-01 00:00:20+00', '{"type":"Finished","time":"2025-06-01T00:00:20Z","namespace":"default","name":"ahead","uid":"65cbc4da-148d-47fe-a689-957fd574a1b2","clusterQueue":"move","attempt":1,"reason":"Finished","variant":"best","reservation":70,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}},"outcome":"Succeeded"}'),
	(42, 'default', 'c71325ae-ae6e-4a21-9404-945fce44c34b', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"released","uid":"c71325ae-ae6e-4a21-9404-945fce44c34b","clusterQueue":"hooked","attempt":0,"reason":"Finished","variant":"default","reservation":63,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(43, 'default', 'c71325ae-ae6e-4a21-9404-945fce44c34b', '2025-06-01 00:00:20+00', '{"type":"Finished","time":"2025-06-01T00:00:20Z","namespace":"default","name":"released","uid":"c71325ae-ae6e-4a21-9404-945fce44c34b","clusterQueue":"hooked","attempt":0,"reason":"Finished","outcome":"Succeeded"}'),
	(44, 'default', 'f50d32e7-951b-4f6d-a5e9-53067da254bb', '2025-06-01 00:00:20+00', '{"type":"Evicted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"migrated","uid":"f50d32e7-951b-4f6d-a5e9-53067da254bb","clusterQueue":"move","attempt":1,"reason":"Migrated","message":"moving to best","variant":"worst","reservation":71,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}}}'),
	(45, 'default', 'f50d32e7-951b-4f6d-a5e9-53067da254bb', '2025-06-01 00:00:20+00', '{"type":"Admitted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"migrated","uid":"f50d32e7-951b-4f6d-a5e9-53067da254bb","clusterQueue":"move","attempt":2,"reason":"Admitted","variant":"best","reservation":167,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}}}'),
	(46, 'default', 'c93602a6-fd3b-4b0d-ae01-d927ef309c5d', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"preemptor","uid":"c93602a6-fd3b-4b0d-ae01-d927ef309c5d","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(47, 'default', '95a170ec-87c7-49b9-9675-ef8ffc94cf91', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"parked","uid":"95a170ec-87c7-49b9-9675-ef8ffc94cf91","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(48, 'default', '4ddf4718-7dc7-4849-acb8-d3e8ac40d18b', '2025-06-01 00:00:30+00', '{"type":"Evicting","time":"2025-06-01T00:00:30Z","namespace":"default","name":"evicting","uid":"4ddf4718-7dc7-4849-acb8-d3e8ac40d18b","clusterQueue":"team","attempt":1,"reason":"InClusterQueue","message":"preempted by workload default/preemptor","variant":"default","reservation":48,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"preemptor":{"namespace":"default","name":"preemptor","uid":"c93602a6-fd3b-4b0d-ae01-d927ef309c5d"}}');
INSERT INTO public.feed (head, trimmed) VALUES
	(48, 0);
INSERT INTO public.hook_calls (id, reservation, check_name, body, attempts, due_at, in_flight, error, created_at) VALUES
	(3, 63, 'machine', '{"action":"release","check":"machine","namespace":"default","name":"released","uid":"c71325ae-ae6e-4a21-9404-945fce44c34b","clusterQueue":"hooked","variant":"default","flavor":null,"reservation":63,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"},"requests":{"cpu":"1"}}},"reason":"Finished"}', 1, '2025-06-01 00:00:43+00', true, NULL, '2025-06-01 00:00:00+00'),
	(1, 62, 'machine', '{"action":"provision","check":"machine","namespace":"default","name":"provisioning","uid":"24ce853b-b991-4349-b439-d5b827aa953f","clusterQueue":"hooked","variant":"default","flavor":null,"reservation":62,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"},"requests":{"cpu":"1"}}}}', 1, '2025-06-01 00:00:30.520809+00', false, 'answered 500', '2025-06-01 00:00:00+00');
INSERT INTO public.leases (workload_id, attempt, expires_at) VALUES
	(37, 1, '2025-06-01 00:01:20+00');
INSERT INTO public.new_events (id, lines) VALUES
	(26, 'default	edc533d3-8f3d-4638-8abf-c2f487623cbf	2025-06-01T00:00:45+00:00	{"type":"Submitted","time":"2025-06-01T00:00:45Z","namespace":"default","name":"finishing","uid":"edc533d3-8f3d-4638-8abf-c2f487623cbf","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(27, 'default	edc533d3-8f3d-4638-8abf-c2f487623cbf	2025-06-01T00:00:45+00:00	{"type":"Admitted","time":"2025-06-01T00:00:45Z","namespace":"default","name":"finishing","uid":"edc533d3-8f3d-4638-8abf-c2f487623cbf","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"worst","reservation":185,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"waitSeconds":0.0}'),
	(28, 'default	edc533d3-8f3d-4638-8abf-c2f487623cbf	2025-06-01T00:00:50+00:00	{"type":"Finished","time":"2025-06-01T00:00:50Z","namespace":"default","name":"finishing","uid":"edc533d3-8f3d-4638-8abf-c2f487623cbf","clusterQueue":"move","attempt":1,"reason":"Finished","variant":"worst","reservation":185,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"outcome":"Succeeded"}'),
	(29, 'default	12992bea-05cd-4d67-81db-953cb361ab5d	2025-06-01T00:00:50+00:00	{"type":"Submitted","time":"2025-06-01T00:00:50Z","namespace":"default","name":"unseen","uid":"12992bea-05cd-4d67-81db-953cb361ab5d","clusterQueue":"move","attempt":0,"reason":"Submitted"}');
INSERT INTO public.objects (kind, namespace, name, body, revision) VALUES
	('ResourceFlavor', '', 'std', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"std"},"spec":{}}', 1),
	('ClusterQueue', '', 'team', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"team"},"spec":{"resourceGroups":[{"coveredResources":["cpu","memory"],"flavors":[{"name":"std","resources":[{"name":"cpu","nominalQuota":"4","borrowingLimit":"1"},{"name":"memory","nominalQuota":"8Gi"}]}]}],"fairSharing":{"weight":"1"},"cohortName":"org","namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","stopPolicy":"None","preemption":{"withinClusterQueue":"LowerPriority","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"}}}', 1),
	('LocalQueue', 'default', 'team', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"team","namespace":"default"},"spec":{"clusterQueue":"team","stopPolicy":"None"}}', 1),
	('ResourceFlavor', '', 'fast', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"fast"},"spec":{}}', 1),
	('ResourceFlavor', '', 'slow', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"slow"},"spec":{}}', 1),
	('ClusterQueue', '', 'hold', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"hold"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"fast","resources":[{"name":"cpu","nominalQuota":"4"}]},{"name":"slow","resources":[{"name":"cpu","nominalQuota":"4"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","stopPolicy":"None","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"admissionChecksStrategy":{"admissionChecks":[{"name":"capacity"}]},"concurrentAdmissionPolicy":{"migration":{"mode":"HoldFirstAdmission","afterEviction":"RaceAgain"}}}}', 1),
	('LocalQueue', 'default', 'hold', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"hold","namespace":"default"},"spec":{"clusterQueue":"hold","stopPolicy":"None"}}', 1),
	('ResourceFlavor', '', 'best', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"best"},"spec":{}}', 1),
	('ResourceFlavor', '', 'worst', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"worst"},"spec":{}}', 1),
	('ClusterQueue', '', 'move', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"move"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"best","resources":[{"name":"cpu","nominalQuota":"1"}]},{"name":"worst","resources":[{"name":"cpu","nominalQuota":"1"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","stopPolicy":"None","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"concurrentAdmissionPolicy":{"migration":{"mode":"TryPreferredFlavors","afterEviction":"RaceAgain"}}}}', 1),
	('LocalQueue', 'default', 'move', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"move","namespace":"default"},"spec":{"clusterQueue":"move","stopPolicy":"None"}}', 1),
	('ResourceFlavor', '', 'cloud', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"cloud"},"spec":{}}', 1),
	('ClusterQueue', '', 'hooked', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"hooked"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"cloud","resources":[{"name":"cpu","nominalQuota":"2"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","stopPolicy":"None","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"admissionChecksStrategy":{"admissionChecks":[{"name":"machine"}]}}}', 1),
	('LocalQueue', 'default', 'hooked', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"hooked","namespace":"default"},"spec":{"clusterQueue":"hooked","stopPolicy":"None"}}', 1),
	('Cohort', '', 'org', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"Cohort","metadata":{"name":"org"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"std","resources":[{"name":"cpu","nominalQuota":"1"}]}]}],"fairSharing":{"weight":"1"}}}', 1),
	('AdmissionCheck', '', 'capacity', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"AdmissionCheck","metadata":{"name":"capacity"},"spec":{"controllerName":"example.com/by-hand","timeoutSeconds":600}}', 1),
	('AdmissionCheck', '', 'machine', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"AdmissionCheck","metadata":{"name":"machine"},"spec":{"controllerName":"queueing/webhook","webhook":{"url":"http://127.0.0.1/hook","secret":"whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA","timeoutSeconds":10}}}', 1),
	('Namespace', '', 'default', '{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"default","labels":{"team":"vision"}}}', 1),
	('Configuration', '', 'default', '{"apiVersion":"config.kueue.x-k8s.io/v1beta2","kind":"Configuration","objectRetentionPolicies":{"workloads":{"afterFinished":"315360000s"}}}', 1),
	('WorkloadPriorityClass', '', 'top', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"WorkloadPriorityClass","metadata":{"name":"top"},"value":9}', 1),
	('AdmissionCheck', '', 'retired', NULL, 2);
INSERT INTO public.past_holdings (workload_id, uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels) VALUES
	(1, '1aafd157-a393-4ddd-ba2c-597d381454f3', 'default', 'succeeded', 'team', 'team', 0, 'default', NULL, 5, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}'),
	(2, '1bab3a15-ca88-4b1e-bde8-b5e04b53ed34', 'default', 'failed', 'team', 'team', 0, 'default', NULL, 6, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}'),
	(3, 'a3fc0b0f-ad54-411b-9c9f-840c4e59ba27', 'default', 'deleted', 'team', 'team', 0, 'default', NULL, 7, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}'),
	(37, '92eddca4-efa2-46b5-b44f-785101d4e4c4', 'default', 'leased', 'team', 'team', 20, 'default', NULL, 47, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'PodsReclaimed', NULL, NULL, '{"team": "vision"}'),
	(39, 'a8ad0587-9e34-4d24-b42d-41263df61eda', 'default', 'pinned', 'hold', 'hold', 0, 'fast', 'fast', 54, NULL, '{"fast/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'LostRace', NULL, NULL, '{}'),
	(41, 'fc1115d0-e996-49e4-a903-08379be1b6da', 'default', 'retrying', 'hold', 'hold', 0, 'fast', 'fast', 58, NULL, '{"fast/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'CheckRetry', NULL, NULL, '{}'),
	(41, 'fc1115d0-e996-49e4-a903-08379be1b6da', 'default', 'retrying', 'hold', 'hold', 0, 'slow', 'slow', 59, NULL, '{"slow/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'CheckRejected', NULL, NULL, '{}'),
	(42, '65cbc4da-148d-47fe-a689-957fd574a1b2', 'default', 'ahead', 'move', 'move', 0, 'best', 'best', 70, 1, '{"best/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'Finished', NULL, NULL, '{}'),
	(45, 'c71325ae-ae6e-4a21-9404-945fce44c34b', 'default', 'released', 'hooked', 'hooked', 0, 'default', NULL, 63, NULL, '{"cloud/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'Finished', NULL, NULL, '{}'),
	(43, 'f50d32e7-951b-4f6d-a5e9-53067da254bb', 'default', 'migrated', 'move', 'move', 0, 'worst', 'worst', 71, 1, '{"worst/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'Migrated', NULL, NULL, '{}'),
	(184, 'edc533d3-8f3d-4638-8abf-c2f487623cbf', 'default', 'finishing', 'move', 'move', 0, 'worst', 'worst', 185, 1, '{"worst/cpu": 1000}', '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:50+00', 'Finished', NULL, NULL, '{}');
INSERT INTO public.samples ("time", cluster_queue, pending, reserved, admitted, pairs, nominal, used, evicting) VALUES
	('2025-06-01 00:00:45+00', 'hold', 1, 1, 1, '{fast/cpu,slow/cpu}', '{4,4}', '{1,2}', 0),
	('2025-06-01 00:00:45+00', 'hooked', 0, 1, 0, '{cloud/cpu}', '{2}', '{1}', 0),
	('2025-06-01 00:00:45+00', 'move', 0, 0, 1, '{best/cpu,worst/cpu}', '{1,1}', '{1,0}', 0),
	('2025-06-01 00:00:45+00', 'team', 2, 0, 1, '{std/cpu,std/memory}', '{4,8589934592}', '{4,0}', 1);
INSERT INTO public.sampling (sampled_at, thinned_until, saw) VALUES
	('2025-06-01 00:00:45+00', '2025-05-31 18:00:45+00', '{2,48}');
INSERT INTO public.shapes (key, cluster_queue, parked, outline) VALUES
	(-5491405477286643474, 'team', false, '[9,174,{"cpu":3000}]'),
	(-5347288559371745272, 'team', false, '[-1,175,{"cpu":5000}]'),
	(6180584169575960910, 'move', true, '[0,184,{"cpu":1000}]');
INSERT INTO public.submissions (workload_id, document, labels) VALUES
	(1, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(2, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(36, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"2"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"2"}}],"gracePeriodSeconds":300,"priority":0}', '{}'),
	(37, '{"queue":"team","labels":{"team":"vision"},"priority":20,"count":3,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":3,"requests":{"cpu":"1"}}],"leaseSeconds":60}', '{"team": "vision"}'),
	(38, '{"queue":"team","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(39, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(40, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(41, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(42, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(43, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(44, '{"queue":"hooked","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(45, '{"queue":"hooked","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(174, '{"queue":"team","labels":{},"priorityClass":"top","count":1,"requests":{"cpu":"3"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"3"}}],"priority":9}', '{}'),
	(175, '{"queue":"team","labels":{},"priority":-1,"count":1,"requests":{"cpu":"5"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"5"}}]}', '{}'),
	(184, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(193, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}');
INSERT INTO public.tallies (metric, labels, bound, count, total) VALUES
	('admission_wait_time_seconds', '{hold}', 10, 1, 10),
	('admission_wait_time_seconds', '{move}', 0.01, 2, 0),
	('admission_wait_time_seconds', '{team}', 0.01, 5, 0),
	('admitted_workloads_total', '{hold}', 'Infinity', 1, 0),
	('admitted_workloads_total', '{move}', 'Infinity', 3, 0),
	('admitted_workloads_total', '{team}', 'Infinity', 5, 0),
	('evicted_workloads_total', '{move,Migrated,""}', 'Infinity', 1, 0),
	('finished_workloads_total', '{hooked,Succeeded}', 'Infinity', 1, 0),
	('finished_workloads_total', '{move,Succeeded}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Cancelled}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Failed}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Succeeded}', 'Infinity', 1, 0),
	('pass_duration_seconds', '{ok}', 0.0025, 3, 0.006069041002774611),
	('pass_duration_seconds', '{ok}', 0.005, 1, 0.004764628998600529),
	('pass_duration_seconds', '{ok}', 0.01, 8, 0.053398769998239004),
	('pass_duration_seconds', '{ok}', 0.025, 1, 0.015306670000427403),
	('passes_total', '{ok}', 'Infinity', 13, 0),
	('wakeup_lag_seconds', '{}', 0.01, 1, 0.00752),
	('wakeup_lag_seconds', '{}', 0.025, 7, 0.131426),
	('wakeup_lag_seconds', '{}', 0.05, 4, 0.140283),
	('wakeup_lag_seconds', '{}', 0.1, 1, 0.055539);
INSERT INTO public.tallying ("position") VALUES
	(48);
INSERT INTO public.tokens (name, digest, role, namespaces, created_at, created_by, expires_at) VALUES
	('vision', '\x39bbdee04f45e92db53ece87f89d5cca63f20e52b12a0ff681db0d9061398d17', 'submitter', '{default}', '2025-06-01 00:00:45+00', 'admin', NULL),
	('expired', '\x86e8c36125ccddd66c830d609af591444d92ba99eb529e30075373df0be9e94c', 'viewer', NULL, '2025-06-01 00:00:45+00', 'admin', '2025-06-02 00:00:45+00');
INSERT INTO public.variants (workload_id, name, cluster_queue, priority, rank, flavors, flavor, state, queue_number, shape, reservation, reserved_at, assignment, usage, checks, receipt, preempted, rejected, not_before) VALUES
	(1, 'default', 'team', 0, 0, NULL, NULL, 'Finished', 1, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(2, 'default', 'team', 0, 0, NULL, NULL, 'Finished', 2, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(38, 'default', 'team', 0, 0, NULL, NULL, 'Inactive', 38, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(40, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'QuotaReserved', 40, NULL, 56, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"fast"}}}', '{"fast/cpu":1000}', '{"capacity":{"deadline":"2025-06-01T00:10:10Z"}}', NULL, false, false, NULL),
	(40, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'QuotaReserved', 40, NULL, 57, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"slow"}}}', '{"slow/cpu":1000}', '{"capacity":{"deadline":"2025-06-01T00:10:10Z"}}', NULL, false, false, NULL),
	(43, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Inactive', 43, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(37, 'default', 'team', 20, 0, NULL, NULL, 'Admitted', 37, NULL, 47, '2025-06-01 00:00:10+00', '{"main":{"count":2,"flavors":{"cpu":"std"}}}', '{"std/cpu":2000}', '{}', NULL, false, false, NULL),
	(39, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'Inactive', 39, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(39, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'Admitted', 39, NULL, 55, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"slow"}}}', '{"slow/cpu":1000}', '{"capacity":{"state":"Ready","message":"it''s 100% \\ é\n","output":{"host":"node-7"}}}', NULL, false, false, NULL),
	(43, 'best', 'move', 0, 0, '["best"]', 'best', 'Admitted', 43, NULL, 167, '2025-06-01 00:00:20+00', '{"main":{"count":1,"flavors":{"cpu":"best"}}}', '{"best/cpu":1000}', '{}', NULL, false, false, NULL),
	(41, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'Pending', 78, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, '2025-06-01 00:02:20+00'),
	(41, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'Inactive', 41, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, true, NULL),
	(42, 'best', 'move', 0, 0, '["best"]', 'best', 'Finished', 42, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(42, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Finished', 42, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(45, 'default', 'hooked', 0, 0, NULL, NULL, 'Finished', 45, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(175, 'default', 'team', -1, 0, NULL, NULL, 'Pending', 175, -5347288559371745272, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(44, 'default', 'hooked', 0, 0, NULL, NULL, 'QuotaReserved', 44, NULL, 62, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"cloud"}}}', '{"cloud/cpu":1000}', '{"machine":{"message":"its webhook answered 500, and will be called again","called":true}}', NULL, false, false, NULL),
	(174, 'default', 'team', 9, 0, NULL, NULL, 'Pending', 174, -5491405477286643474, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(36, 'default', 'team', 0, 0, NULL, NULL, 'Evicting', 36, NULL, 48, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"std"}}}', '{"std/cpu":2000}', '{}', NULL, false, false, NULL),
	(184, 'best', 'move', 0, 0, '["best"]', 'best', 'Finished', 184, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(184, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Finished', 184, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(193, 'best', 'move', 0, 0, '["best"]', 'best', 'Pending', 193, 6180584169575960910, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL),
	(193, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Pending', 193, 2935614019981854253, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL);
INSERT INTO public.wakeups (id, cluster_queue, origin, causes, shapes, released, created_at) VALUES
	(23, 'move', NULL, '["LineChanged","Finished"]', '[]', '{"worst/cpu":1000}', '2025-06-01 00:00:00+00'),
	(24, 'move', NULL, '["LineChanged"]', '[6180584169575960910,2935614019981854253]', '{}', '2025-06-01 00:00:00+00');
INSERT INTO public.workers (name, queues, version, started_at, seen_at) VALUES
	('worker-1@example', '{admission,hooks}', '0.1.0', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00');
INSERT INTO public.workloads (id, uid, namespace, name, queue, cluster_queue, priority, pod_sets, terms, active, state, reason, message, outcome, attempt, evictions, pinned_variant, pinned_flavor, run, starting, strikes, strike_epoch, layout, created_at, admitted_at, finished_at, due_at, version) VALUES
	(1, '1aafd157-a393-4ddd-ba2c-597d381454f3', 'default', 'succeeded', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":10.0}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', NULL, 3),
	(2, '1bab3a15-ca88-4b1e-bde8-b5e04b53ed34', 'default', 'failed', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Failed', 1, 0, NULL, NULL, '{"ending":"Failed","finished_attempt":1,"execution_seconds":10.0}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', NULL, 3),
	(38, '6b41415d-9a9e-4ab1-afdd-e33373098ae2', 'default', 'inactive', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', false, 'Inactive', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, NULL, NULL, 1),
	(40, '346344a6-5fca-44ac-ac14-c18277652ca1', 'default', 'racing', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'QuotaReserved', 'QuotaReserved', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', NULL, NULL, '2025-06-01 00:10:10+00', 2),
	(41, 'fc1115d0-e996-49e4-a903-08379be1b6da', 'default', 'retrying', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'Pending', 'CheckRejected', 'check capacity answered Rejected', NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', NULL, NULL, '2025-06-01 00:02:20+00', 4),
	(37, '92eddca4-efa2-46b5-b44f-785101d4e4c4', 'default', 'leased', 'team', 'team', 20, '[{"name":"main","count":2,"requests":{"cpu":1000}}]', '{"lease_seconds":60}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"runner":"runner-1","reclaimable_pods":{"main":1}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, NULL, 4),
	(39, 'a8ad0587-9e34-4d24-b42d-41263df61eda', 'default', 'pinned', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, 'slow', 'slow', '{"must_end_by":"2028-08-01T09:47:00Z"}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, '2028-08-01 09:47:00+00', 3),
	(42, '65cbc4da-148d-47fe-a689-957fd574a1b2', 'default', 'ahead', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":10.0}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, 3),
	(45, 'c71325ae-ae6e-4a21-9404-945fce44c34b', 'default', 'released', 'hooked', 'hooked', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 0, 0, NULL, NULL, '{"ending":"Succeeded"}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', NULL, 3),
	(43, 'f50d32e7-951b-4f6d-a5e9-53067da254bb', 'default', 'migrated', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Admitted', 'Admitted', NULL, NULL, 2, 1, NULL, NULL, '{"first_admitted_at":"2025-06-01T00:00:10Z","execution_seconds":10.0}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, NULL, 3),
	(175, '95a170ec-87c7-49b9-9675-ef8ffc94cf91', 'default', 'parked', 'team', 'team', -1, '[{"name":"main","count":1,"requests":{"cpu":5000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 1),
	(44, '24ce853b-b991-4349-b439-d5b827aa953f', 'default', 'provisioning', 'hooked', 'hooked', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'QuotaReserved', 'QuotaReserved', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, NULL, NULL, 3),
	(174, 'c93602a6-fd3b-4b0d-ae01-d927ef309c5d', 'default', 'preemptor', 'team', 'team', 9, '[{"name":"main","count":1,"requests":{"cpu":3000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 1, 176, -8342692344162406131, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 2),
	(36, '4ddf4718-7dc7-4849-acb8-d3e8ac40d18b', 'default', 'evicting', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":2000}}]', '{"grace_period_seconds":300}', true, 'Evicting', 'InClusterQueue', 'preempted by workload default/preemptor', NULL, 1, 1, NULL, NULL, '{"eviction":{"reason":"InClusterQueue","message":"preempted by workload default/preemptor","preemptor":{"namespace":"default","name":"preemptor","uid":"c93602a6-fd3b-4b0d-ae01-d927ef309c5d"},"grace_ends_at":"2025-06-01T00:05:30Z"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:05:30+00', 3),
	(184, 'edc533d3-8f3d-4638-8abf-c2f487623cbf', 'default', 'finishing', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":5.0}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:50+00', NULL, 3),
	(193, '12992bea-05cd-4d67-81db-953cb361ab5d', 'default', 'unseen', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:50+00', NULL, NULL, NULL, 1);
SELECT pg_catalog.setval('public.hook_calls_id_seq', 3, true);
SELECT pg_catalog.setval('public.new_events_id_seq', 29, true);
SELECT pg_catalog.setval('public.numbers', 193, true);
SELECT pg_catalog.setval('public.wakeups_id_seq', 24, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.cluster_queues
    ADD CONSTRAINT cluster_queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.cohort_samples
    ADD CONSTRAINT cohort_samples_pkey PRIMARY KEY ("time", cohort);
ALTER TABLE ONLY public.domains
    ADD CONSTRAINT domains_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.hook_calls
    ADD CONSTRAINT hook_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (workload_id, attempt);
ALTER TABLE ONLY public.new_events
    ADD CONSTRAINT new_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (kind, namespace, name);
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY ("time", cluster_queue);
ALTER TABLE ONLY public.shapes
    ADD CONSTRAINT shapes_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (workload_id);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (metric, labels, bound);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_one_of_a_digest UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.variants
    ADD CONSTRAINT variants_pkey PRIMARY KEY (workload_id, name);
ALTER TABLE ONLY public.wakeups
    ADD CONSTRAINT wakeups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_one_of_a_name UNIQUE (namespace, name);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_pkey PRIMARY KEY (id);
CREATE INDEX cluster_queues_by_domain ON public.cluster_queues USING btree (domain);
CREATE INDEX events_by_namespace ON public.events USING btree (namespace, "position");
CREATE INDEX events_by_workload ON public.events USING btree (uid);
CREATE INDEX hook_calls_by_reservation ON public.hook_calls USING btree (reservation, check_name);
CREATE INDEX hook_calls_due ON public.hook_calls USING btree (due_at);
CREATE INDEX leases_by_expiry ON public.leases USING btree (expires_at);
CREATE INDEX objects_by_revision ON public.objects USING btree (revision);
CREATE INDEX past_holdings_by_end ON public.past_holdings USING btree (ended_at);
CREATE INDEX shapes_by_queue ON public.shapes USING btree (cluster_queue, parked);
CREATE INDEX variants_holding ON public.variants USING btree (cluster_queue, priority, ((- reservation))) WHERE (reservation IS NOT NULL);
CREATE UNIQUE INDEX variants_one_admitted_a_workload ON public.variants USING btree (workload_id) WHERE (state = ANY (ARRAY['Admitted'::text, 'Evicting'::text]));
CREATE INDEX variants_waiting ON public.variants USING btree (shape, queue_number) WHERE (shape IS NOT NULL);
CREATE INDEX wakeups_by_queue ON public.wakeups USING btree (cluster_queue);
CREATE INDEX workloads_by_namespace ON public.workloads USING btree (namespace, id);
CREATE INDEX workloads_by_queue ON public.workloads USING btree (cluster_queue, state, id);
CREATE INDEX workloads_due ON public.workloads USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX workloads_finished ON public.workloads USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX workloads_in_transit ON public.workloads USING btree (cluster_queue) WHERE (starting OR (state = 'Evicting'::text));
ALTER TABLE ONLY public.cluster_queues
    ADD CONSTRAINT cluster_queues_domain_fkey FOREIGN KEY (domain) REFERENCES public.domains(name);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.variants
    ADD CONSTRAINT variants_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
