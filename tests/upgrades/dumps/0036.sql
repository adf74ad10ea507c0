CREATE SCHEMA dashboard;
CREATE FUNCTION public.day_of(moment timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN date_bin('24:00:00'::interval, moment, '1970-01-01 00:00:00+00'::timestamp with time zone);
CREATE FUNCTION public.day_after(moment timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (public.day_of(moment) + '24:00:00'::interval);
CREATE FUNCTION public.flavor_of(pair text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN split_part(pair, '/'::text, 1);
CREATE FUNCTION public.resource_of(pair text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substr(pair, (strpos(pair, '/'::text) + 1));
CREATE FUNCTION public.natural_units(pair text, units double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (units / (CASE WHEN (public.resource_of(pair) = 'cpu'::text) THEN 1000 ELSE 1 END)::double precision);
CREATE FUNCTION public.seconds_between(since timestamp with time zone, until timestamp with time zone) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN date_part('epoch'::text, (until - since));
CREATE TABLE public.late_holdings (
    ended_at timestamp with time zone NOT NULL
);
CREATE TABLE public.summed_periods (
    until timestamp with time zone NOT NULL,
    omitted_labels text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE FUNCTION public.summed_until(since timestamp with time zone, until timestamp with time zone, label text) RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT COALESCE(max(p.until), '-infinity'::timestamp with time zone) AS "coalesce" FROM public.summed_periods p WHERE ((p.until <= LEAST(summed_until.until, now(), (SELECT min(late_holdings.ended_at) AS min FROM public.late_holdings))) AND (p.until < (SELECT COALESCE(min(o.until), 'infinity'::timestamp with time zone) AS "coalesce" FROM public.summed_periods o WHERE ((o.until > public.day_after(summed_until.since)) AND (summed_until.label = ANY (o.omitted_labels)))))));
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
    hold_seconds bigint,
    ends_by timestamp with time zone,
    checkpointed_at timestamp with time zone,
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
    owner text NOT NULL COLLATE pg_catalog."C",
    array_id bigint,
    array_index integer,
    has_dependants boolean DEFAULT false NOT NULL,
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
    s.labels,
    v.checkpointed_at,
    ((w.run ->> 'first_queued_at'::text))::timestamp with time zone AS first_queued_at,
    w.owner
   FROM ((public.variants v
     JOIN public.workloads w ON ((w.id = v.workload_id)))
     LEFT JOIN public.submissions s ON ((s.workload_id = w.id)))
  WHERE (v.reservation IS NOT NULL);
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
    labels jsonb NOT NULL,
    hold_seconds bigint,
    owner text NOT NULL COLLATE pg_catalog."C",
    checkpointed_at timestamp with time zone,
    first_queued_at timestamp with time zone
);
CREATE FUNCTION public.unsummed_usage(since timestamp with time zone, until timestamp with time zone, resource text, summed timestamp with time zone) RETURNS TABLE(namespace text, workload text, attempt integer, owner text, queue text, cluster_queue text, flavor text, labels jsonb, amount double precision, started timestamp with time zone, ended timestamp with time zone)
    LANGUAGE sql STABLE PARALLEL SAFE
    BEGIN ATOMIC
 WITH attempts AS (
          SELECT past.namespace,
             past.name,
             past.attempt,
             past.owner,
             past.queue,
             past.cluster_queue,
             past.labels,
             past.usage,
             past.admitted_at,
             past.ended_at
            FROM ( VALUES ('-infinity'::timestamp with time zone,LEAST(public.day_after(unsummed_usage.since), unsummed_usage.until),unsummed_usage.since), (public.day_after(unsummed_usage.since),unsummed_usage.until,unsummed_usage.summed)) edges(started_from, started_before, ended_from),
             LATERAL ( SELECT past_holdings.namespace,
                     past_holdings.name,
                     past_holdings.attempt,
                     past_holdings.owner,
                     past_holdings.queue,
                     past_holdings.cluster_queue,
                     past_holdings.labels,
                     past_holdings.usage,
                     past_holdings.admitted_at,
                     past_holdings.ended_at
                    FROM public.past_holdings
                   WHERE ((past_holdings.admitted_at >= edges.started_from) AND (past_holdings.admitted_at < edges.started_before) AND (date_bin('00:01:00'::interval, past_holdings.ended_at, '1970-01-01 00:00:00+00'::timestamp with time zone) >= date_bin('00:01:00'::interval, edges.ended_from, '1970-01-01 00:00:00+00'::timestamp with time zone)) AND ((past_holdings.ended_at >= edges.ended_from) IS TRUE))
                  OFFSET 0) past
         UNION ALL
          SELECT live_holdings.namespace,
             live_holdings.name,
             live_holdings.attempt,
             live_holdings.owner,
             live_holdings.queue,
             live_holdings.cluster_queue,
             live_holdings.labels,
             live_holdings.usage,
             live_holdings.admitted_at,
             live_holdings.ended_at
            FROM public.live_holdings
           WHERE (live_holdings.admitted_at < unsummed_usage.until)
         )
  SELECT parts.namespace,
     parts.name,
     parts.attempt,
     parts.owner,
     parts.queue,
     parts.cluster_queue,
     public.flavor_of(parts.pair) AS flavor_of,
     parts.labels,
     public.natural_units(parts.pair, ((parts.usage -> parts.pair))::double precision) AS natural_units,
     GREATEST(parts.admitted_at, unsummed_usage.since) AS "greatest",
     GREATEST(parts.admitted_at, LEAST(parts.ended_at, unsummed_usage.until, now())) AS "greatest"
    FROM ( SELECT attempts.namespace,
             attempts.name,
             attempts.attempt,
             attempts.owner,
             attempts.queue,
             attempts.cluster_queue,
             attempts.labels,
             attempts.usage,
             attempts.admitted_at,
             attempts.ended_at,
             jsonb_object_keys(attempts.usage) AS pair
            FROM attempts
           WHERE (LEAST(attempts.ended_at, unsummed_usage.until, now()) > unsummed_usage.since)) parts
   WHERE (public.resource_of(parts.pair) = unsummed_usage.resource);
END;
CREATE TABLE public.top_charges (
    until timestamp with time zone NOT NULL,
    resource text NOT NULL COLLATE pg_catalog."C",
    first_day timestamp with time zone NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    workload text NOT NULL COLLATE pg_catalog."C",
    attempt integer,
    flavor text NOT NULL COLLATE pg_catalog."C",
    hours double precision NOT NULL
);
CREATE FUNCTION dashboard.largest_charges(since timestamp with time zone, until timestamp with time zone, resource text, namespaces text[] DEFAULT NULL::text[]) RETURNS TABLE(namespace text, workload text, attempt integer, flavor text, hours double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    BEGIN ATOMIC
 WITH bound(summed) AS MATERIALIZED (
          SELECT public.summed_until(largest_charges.since, largest_charges.until, NULL::text) AS summed_until
         )
  SELECT charges.namespace,
     charges.workload,
     charges.attempt,
     charges.flavor,
     charges.hours
    FROM ( SELECT c.namespace,
             c.workload,
             c.attempt,
             c.flavor,
             c.hours
            FROM public.top_charges c
           WHERE ((c.until > public.day_after(largest_charges.since)) AND (c.until <= ( SELECT bound.summed
                    FROM bound)) AND (c.resource = largest_charges.resource) AND (c.first_day > largest_charges.since))
         UNION ALL
          SELECT unsummed_usage.namespace,
             unsummed_usage.workload,
             unsummed_usage.attempt,
             unsummed_usage.flavor,
             ((unsummed_usage.amount * public.seconds_between(unsummed_usage.started, unsummed_usage.ended)) / (3600)::double precision)
            FROM bound,
             LATERAL public.unsummed_usage(largest_charges.since, COALESCE(largest_charges.until, 'infinity'::timestamp with time zone), largest_charges.resource, bound.summed) unsummed_usage(namespace, workload, attempt, owner, queue, cluster_queue, flavor, labels, amount, started, ended)) charges
   WHERE ((charges.hours > (0)::double precision) AND ((largest_charges.namespaces IS NULL) OR (charges.namespace = ANY (largest_charges.namespaces))))
   ORDER BY charges.hours DESC
  LIMIT 50;
END;
CREATE FUNCTION public.days_between(started timestamp with time zone, ended timestamp with time zone) RETURNS TABLE(first_day timestamp with time zone, last_day timestamp with time zone, first_hours double precision, last_hours double precision)
    LANGUAGE sql STABLE PARALLEL SAFE
    BEGIN ATOMIC
 SELECT public.day_of(started) AS day_of,
     public.day_of(ended) AS day_of,
     (public.seconds_between(started, LEAST(ended, public.day_after(started))) / (3600)::double precision),
     (public.seconds_between(public.day_of(ended), ended) / (3600)::double precision);
END;
CREATE TABLE public.usage_sums (
    until timestamp with time zone NOT NULL,
    resource text NOT NULL COLLATE pg_catalog."C",
    first_day timestamp with time zone NOT NULL,
    last_day timestamp with time zone NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    flavor text NOT NULL COLLATE pg_catalog."C",
    labels jsonb NOT NULL,
    amount double precision NOT NULL,
    first_hours double precision NOT NULL,
    last_hours double precision NOT NULL
);
CREATE FUNCTION dashboard.usage_between(since timestamp with time zone, until timestamp with time zone, resource text, label text DEFAULT NULL::text) RETURNS TABLE(day timestamp with time zone, namespace text, owner text, queue text, cluster_queue text, flavor text, label_value text, hours double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    BEGIN ATOMIC
 WITH bound(summed) AS MATERIALIZED (
          SELECT public.summed_until(usage_between.since, usage_between.until, usage_between.label) AS summed_until
         )
  SELECT days.day,
     days.namespace,
     days.owner,
     days.queue,
     days.cluster_queue,
     days.flavor,
     days.label_value,
     sum(held.hours) AS sum
    FROM ( SELECT alike.first_day,
             alike.last_day,
             alike.namespace,
             alike.owner,
             alike.queue,
             alike.cluster_queue,
             alike.flavor,
             alike.label_value,
             alike.amount,
             alike.first_hours,
             alike.last_hours,
             generate_series(alike.first_day, alike.last_day, '24:00:00'::interval) AS day
            FROM ( SELECT parts.first_day,
                     parts.last_day,
                     parts.namespace,
                     parts.owner,
                     parts.queue,
                     parts.cluster_queue,
                     parts.flavor,
                     (parts.labels ->> usage_between.label) AS label_value,
                     sum(parts.amount) AS amount,
                     sum(parts.first_hours) AS first_hours,
                     sum(parts.last_hours) AS last_hours
                    FROM ( SELECT s.first_day,
                             s.last_day,
                             s.namespace,
                             s.owner,
                             s.queue,
                             s.cluster_queue,
                             s.flavor,
                             s.labels,
                             s.amount,
                             s.first_hours,
                             s.last_hours
                            FROM public.usage_sums s
                           WHERE ((s.until > public.day_after(usage_between.since)) AND (s.until <= ( SELECT bound.summed
                                    FROM bound)) AND (s.resource = usage_between.resource) AND (s.first_day > usage_between.since))
                         UNION ALL
                          SELECT days_between.first_day,
                             days_between.last_day,
                             unsummed_usage.namespace,
                             unsummed_usage.owner,
                             unsummed_usage.queue,
                             unsummed_usage.cluster_queue,
                             unsummed_usage.flavor,
                             unsummed_usage.labels,
                             unsummed_usage.amount,
                             (unsummed_usage.amount * days_between.first_hours),
                             (unsummed_usage.amount * days_between.last_hours)
                            FROM bound,
                             LATERAL public.unsummed_usage(usage_between.since, COALESCE(usage_between.until, 'infinity'::timestamp with time zone), usage_between.resource, bound.summed) unsummed_usage(namespace, workload, attempt, owner, queue, cluster_queue, flavor, labels, amount, started, ended),
                             LATERAL public.days_between(unsummed_usage.started, unsummed_usage.ended) days_between(first_day, last_day, first_hours, last_hours)) parts
                   GROUP BY parts.first_day, parts.last_day, parts.namespace, parts.owner, parts.queue, parts.cluster_queue, parts.flavor, (parts.labels ->> usage_between.label)) alike) days,
     LATERAL ( SELECT
                 CASE days.day
                     WHEN days.first_day THEN days.first_hours
                     WHEN days.last_day THEN days.last_hours
                     ELSE ((24)::double precision * days.amount)
                 END AS "case") held(hours)
   GROUP BY days.day, days.namespace, days.owner, days.queue, days.cluster_queue, days.flavor, days.label_value
  HAVING (sum(held.hours) > (0)::double precision);
END;
CREATE FUNCTION public.awaits_dependencies(run json) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((run)::text ~~ '%"awaits_dependencies":true%'::text);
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
CREATE FUNCTION public.dependency_blocker(first text, waiting bigint, total bigint) RETURNS text[]
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN ARRAY['WaitingForDependency'::text, CASE waiting WHEN 0 THEN 'It is not queued until its dependencies are met.'::text WHEN 1 THEN (('It waits for '::text || substr(first, 11)) || '.'::text) ELSE format('It waits for %s, and for %s more of its %s dependencies.'::text, substr(first, 11), to_char((waiting - 1), 'FM999,999,999'::text), to_char(total, 'FM999,999,999'::text)) END];
CREATE FUNCTION public.is_deferred(run json, reason text, due_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (public.awaits_dependencies(run) OR ((due_at IS NOT NULL) AND (((run -> 'not_before'::text) IS NOT NULL) OR ((reason = 'Retrying'::text) AND ((run -> 'requeue_at'::text) IS NOT NULL)))));
CREATE FUNCTION public.meets_selector(labels jsonb, selector jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN (NOT (selector @? 'strict $.*?(@.type() != "string")'::jsonpath)) THEN (labels @> selector) ELSE ((labels @> COALESCE((selector -> 'matchLabels'::text), '{}'::jsonb)) AND (NOT (EXISTS (SELECT FROM jsonb_to_recordset((meets_selector.selector -> 'matchExpressions'::text)) term(key text, operator text, "values" jsonb) WHERE (COALESCE((term."values" ? (meets_selector.labels ->> term.key)), ((term."values" IS NULL) AND (meets_selector.labels ? term.key))) <> (term.operator = ANY (ARRAY['In'::text, 'Exists'::text]))))))) END;
CREATE FUNCTION public.natural_amount(resource text, units double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (units / (CASE WHEN (resource = 'cpu'::text) THEN 1000 ELSE 1 END)::double precision);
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
CREATE FUNCTION public.rare_field(document json, key text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((document)::text ~~ (('%"'::text || key) || '"%'::text)) THEN (document ->> key) ELSE NULL::text END;
CREATE FUNCTION public.requests_of(pod_sets json) RETURNS TABLE(resource text, amount double precision)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    BEGIN ATOMIC
 SELECT each.key,
     public.natural_amount(each.key, sum(((each.value)::double precision * (((pod_set.value ->> 'count'::text))::integer)::double precision))) AS natural_amount
    FROM json_array_elements(requests_of.pod_sets) pod_set(value),
     LATERAL json_each_text((pod_set.value -> 'requests'::text)) each(key, value)
   GROUP BY each.key;
END;
CREATE FUNCTION public.texts_at(value jsonb, path jsonpath) RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ARRAY(SELECT (jsonb_path_query(value, path) #>> '{}'::text[]));
CREATE FUNCTION public.time_of(moment timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN to_char((moment AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD"T"HH24:MI:SS"Z"'::text);
CREATE FUNCTION public.written_value(quantity text) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN (quantity ~ '[0-9.]$'::text) THEN (quantity)::numeric WHEN (quantity ~~ '%n'::text) THEN ((rtrim(quantity, 'n'::text))::numeric * 0.000000001) WHEN (quantity ~~ '%u'::text) THEN ((rtrim(quantity, 'u'::text))::numeric * 0.000001) ELSE public.quantity_value(ltrim(quantity, '+-'::text)) END;
CREATE TABLE public.events (
    "position" bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    uid uuid NOT NULL,
    "time" timestamp with time zone NOT NULL,
    body json NOT NULL
);
CREATE VIEW dashboard.events AS
 SELECT events."position",
    events."time",
    events.namespace,
    (split_part((events.body)::text, '"'::text, 16) COLLATE "C") AS name,
    events.uid,
    (events.body ->> ('clusterQueue'::text COLLATE "C")) AS cluster_queue,
    split_part((events.body)::text, '"'::text, 4) AS type,
    (events.body ->> 'reason'::text) AS reason,
    public.rare_field(events.body, 'message'::text) AS message,
    public.rare_field(events.body, 'actor'::text) AS actor,
    ((events.body ->> 'attempt'::text))::integer AS attempt,
    public.rare_field(events.body, 'variant'::text) AS variant,
    (public.rare_field(events.body, 'reservation'::text))::bigint AS reservation,
    public.rare_field(events.body, 'check'::text) AS admission_check,
    public.rare_field(events.body, 'node'::text) AS node,
    public.rare_field(events.body, 'outcome'::text) AS outcome,
    (public.rare_field(events.body, 'exitCode'::text))::integer AS exit_code,
    ((public.rare_field(events.body, 'preemptor'::text))::json ->> 'namespace'::text) AS preemptor_namespace,
    ((public.rare_field(events.body, 'preemptor'::text))::json ->> 'name'::text) AS preemptor,
    (public.rare_field(events.body, 'podSets'::text))::jsonb AS pod_sets
   FROM public.events;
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
CREATE TABLE public.objects (
    kind text NOT NULL COLLATE pg_catalog."C",
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body json,
    revision bigint NOT NULL,
    has_ended boolean
);
CREATE VIEW public.stored_manifests AS
 SELECT objects.kind,
    objects.namespace,
    objects.name,
    (objects.body)::jsonb AS manifest
   FROM public.objects
  WHERE (objects.body IS NOT NULL)
 OFFSET 0;
CREATE VIEW dashboard.admission_checks AS
 WITH users AS MATERIALIZED (
         SELECT wanted.wanted AS name,
            array_agg(stored_manifests.name ORDER BY stored_manifests.name) AS queues
           FROM public.stored_manifests,
            LATERAL unnest(public.texts_at(stored_manifests.manifest, '$."spec"."admissionChecksStrategy"."admissionChecks"[*]."name"'::jsonpath)) wanted(wanted)
          WHERE (stored_manifests.kind = 'ClusterQueue'::text)
          GROUP BY wanted.wanted
        ), awaited AS MATERIALIZED (
         SELECT json_each.key AS name,
            count(*) AS reservations,
            min(variants.reserved_at) AS since
           FROM public.variants,
            LATERAL json_each(variants.checks) json_each(key, value)
          WHERE ((variants.reservation IS NOT NULL) AND (variants.state = 'QuotaReserved'::text) AND (COALESCE((json_each.value ->> 'state'::text), 'Pending'::text) = 'Pending'::text))
          GROUP BY json_each.key
        ), calls AS MATERIALIZED (
         SELECT hook_calls.check_name AS name,
            count(*) AS owed,
            count(hook_calls.error) AS failing,
            (array_agg(hook_calls.error ORDER BY hook_calls.id DESC) FILTER (WHERE (hook_calls.error IS NOT NULL)))[1] AS error
           FROM public.hook_calls
          GROUP BY hook_calls.check_name
        ), reports AS MATERIALIZED (
         SELECT newest.admission_check AS name,
            max(newest."time") AS "time"
           FROM ( SELECT events."position",
                    events."time",
                    events.namespace,
                    events.name,
                    events.uid,
                    events.cluster_queue,
                    events.type,
                    events.reason,
                    events.message,
                    events.actor,
                    events.attempt,
                    events.variant,
                    events.reservation,
                    events.admission_check,
                    events.node,
                    events.outcome,
                    events.exit_code,
                    events.preemptor_namespace,
                    events.preemptor,
                    events.pod_sets
                   FROM dashboard.events
                  ORDER BY events."position" DESC
                 LIMIT 10000) newest
          WHERE (newest.type = 'CheckReported'::text)
          GROUP BY newest.admission_check
        )
 SELECT c.name AS admission_check,
    ((c.manifest -> 'spec'::text) ->> 'controllerName'::text) AS controller,
    (((c.manifest -> 'spec'::text) ->> 'timeoutSeconds'::text))::bigint AS timeout_seconds,
    COALESCE(users.queues, '{}'::text[]) AS cluster_queues,
    COALESCE(awaited.reservations, (0)::bigint) AS waiting,
    public.seconds_between(awaited.since, statement_timestamp()) AS oldest_waiting_seconds,
    reports."time" AS reported_at,
    COALESCE(calls.owed, (0)::bigint) AS calls,
    COALESCE(calls.failing, (0)::bigint) AS failing_calls,
    calls.error AS call_error
   FROM ((((public.stored_manifests c
     LEFT JOIN users USING (name))
     LEFT JOIN awaited USING (name))
     LEFT JOIN calls USING (name))
     LEFT JOIN reports USING (name))
  WHERE (c.kind = 'AdmissionCheck'::text);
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
    past_holdings.labels,
    past_holdings.checkpointed_at,
    past_holdings.first_queued_at,
    past_holdings.owner
   FROM public.past_holdings;
CREATE VIEW public.holdings AS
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
    by_resource.amounts,
    ended_holdings.checkpointed_at,
    ended_holdings.first_queued_at,
    ended_holdings.ended_at AS held_until
   FROM (public.ended_holdings
     LEFT JOIN LATERAL public.by_resource(ended_holdings.usage) by_resource(amounts) ON (true))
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
    by_resource.amounts,
    live_holdings.checkpointed_at,
    live_holdings.first_queued_at,
    statement_timestamp() AS held_until
   FROM (public.live_holdings
     LEFT JOIN LATERAL public.by_resource(live_holdings.usage) by_resource(amounts) ON (true));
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
            WHEN (holdings.attempt = 1) THEN GREATEST((0)::double precision, public.seconds_between(COALESCE(holdings.first_queued_at, holdings.submitted_at), holdings.admitted_at))
            ELSE NULL::double precision
        END AS wait_seconds,
    holdings.ended_at AS ended,
    holdings.reason
   FROM public.holdings
  WHERE ((holdings.admitted_at IS NOT NULL) AND (holdings.reason IS DISTINCT FROM 'PodsReclaimed'::text));
CREATE TABLE public.agents (
    node text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    token text COLLATE pg_catalog."C",
    seen_at timestamp with time zone NOT NULL,
    silent boolean NOT NULL
);
CREATE TABLE public.node_statuses (
    node text NOT NULL COLLATE pg_catalog."C",
    status json,
    version bigint NOT NULL
);
CREATE VIEW public.machines AS
 SELECT stored.name,
    (stored.manifest -> 'spec'::text) AS spec,
    (jsonb_build_object('kubernetes.io/hostname', stored.name) || COALESCE(((stored.manifest -> 'metadata'::text) -> 'labels'::text), '{}'::jsonb)) AS labels,
    (NOT ((node_statuses.status)::jsonb @? '$."conditions"[*]?(@."type" == "Ready" && @."status" != "True")'::jsonpath)) AS ready,
    (stored.manifest @> '{"spec": {"unschedulable": true}}'::jsonb) AS cordoned
   FROM (( SELECT objects.name,
            (objects.body)::jsonb AS manifest
           FROM public.objects
          WHERE ((objects.kind = 'Node'::text) AND (objects.body IS NOT NULL))
         OFFSET 0) stored
     JOIN public.node_statuses ON ((node_statuses.node = stored.name)));
CREATE VIEW dashboard.agents AS
 SELECT a.node,
    heard.alive,
    a.seen_at,
        CASE
            WHEN m.cordoned THEN 'Cordoned'::text
            WHEN (NOT heard.alive) THEN 'Silent'::text
            WHEN (((s.status -> 'agent'::text) ->> 'problem'::text) IS NOT NULL) THEN 'NotReady'::text
            ELSE 'Ready'::text
        END AS state,
    ((s.status -> 'agent'::text) ->> 'problem'::text) AS problem,
    public.texts_at(m.spec, '$."agent"."namespaces"[*]'::jsonpath) AS namespaces,
    COALESCE((((s.status -> 'agent'::text) ->> 'limitsEnforced'::text))::boolean, false) AS limits_enforced,
    ((s.status -> 'agent'::text) ->> 'version'::text) AS version
   FROM ((public.agents a
     JOIN public.machines m ON ((m.name = a.node)))
     JOIN public.node_statuses s ON ((s.node = a.node))),
    LATERAL ( SELECT ((NOT a.silent) AND (a.seen_at >= (statement_timestamp() - '00:00:30'::interval))) AS "?column?") heard(alive);
CREATE TABLE public.arrays (
    id bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    size integer NOT NULL,
    template json NOT NULL,
    document json NOT NULL,
    labels jsonb NOT NULL,
    outcome text COLLATE pg_catalog."C",
    deleting boolean NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    edits json,
    kept_elements bigint[]
);
CREATE TABLE public.element_outcomes (
    array_id bigint NOT NULL,
    array_index integer NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW dashboard.arrays AS
 SELECT a.namespace,
    a.name,
    ((a.template ->> 'uid'::text))::uuid AS uid,
    (a.template ->> ('queue'::text COLLATE "C")) AS queue,
    a.cluster_queue,
    (
        CASE
            WHEN whole.has_ended THEN 'Finished'::text
            WHEN (live.running > 0) THEN 'Admitted'::text
            ELSE 'Pending'::text
        END COLLATE "C") AS state,
        CASE
            WHEN whole.has_ended THEN a.outcome
            ELSE NULL::text
        END AS outcome,
    ((a.template ->> 'priority'::text))::integer AS priority,
    ((a.document -> 'array'::text) ->> 'indexes'::text) AS indexes,
    (((a.document -> 'array'::text) ->> 'maxParallel'::text))::integer AS max_parallel,
    (a.size)::bigint AS total,
    (((a.size - outcomes.ended) - live.running) - live.inactive) AS pending,
    live.running,
    live.inactive,
    outcomes.succeeded,
    outcomes.failed,
    outcomes.cancelled,
    a.created_at,
        CASE
            WHEN whole.has_ended THEN a.finished_at
            ELSE NULL::timestamp with time zone
        END AS finished_at,
    a.deleting,
    a.labels,
    a.owner
   FROM public.arrays a,
    LATERAL ( SELECT count(*) AS ended,
            count(*) FILTER (WHERE (o.outcome = 'Succeeded'::text)) AS succeeded,
            count(*) FILTER (WHERE (o.outcome = 'Failed'::text)) AS failed,
            count(*) FILTER (WHERE (o.outcome = 'Cancelled'::text)) AS cancelled
           FROM public.element_outcomes o
          WHERE (o.array_id = a.id)) outcomes,
    LATERAL ( SELECT count(*) FILTER (WHERE (w.state <> 'Inactive'::text)) AS running,
            count(*) FILTER (WHERE ((w.state = 'Inactive'::text) AND (NOT (EXISTS ( SELECT
                   FROM public.element_outcomes o
                  WHERE ((o.array_id = w.array_id) AND (o.array_index = w.array_index))))))) AS inactive
           FROM public.workloads w
          WHERE ((w.array_id = a.id) AND (w.state = ANY (ARRAY['QuotaReserved'::text, 'Admitted'::text, 'Evicting'::text, 'Inactive'::text])))) live,
    LATERAL ( SELECT ((a.outcome IS NOT NULL) AND (outcomes.ended = a.size)) AS "?column?") whole(has_ended);
CREATE TABLE public.cluster_queues (
    name text NOT NULL COLLATE pg_catalog."C",
    domain text NOT NULL COLLATE pg_catalog."C",
    usage jsonb DEFAULT '{}'::jsonb NOT NULL,
    layout bigint NOT NULL,
    booking jsonb,
    past_use jsonb DEFAULT '{}'::jsonb NOT NULL,
    preemptors jsonb DEFAULT '[]'::jsonb NOT NULL,
    budget_claims jsonb DEFAULT '[]'::jsonb NOT NULL
)
WITH (fillfactor='50');
CREATE VIEW dashboard.backfill_reservations AS
 SELECT q.name AS cluster_queue,
    w.namespace,
    w.name AS workload,
    w.uid,
    w.queue,
    ((q.booking ->> 'at'::text))::timestamp with time zone AS starts_by,
    ARRAY( SELECT DISTINCT public.flavor_of(pair.pair) AS flavor_of
           FROM jsonb_object_keys((q.booking -> 'demand'::text)) pair(pair)
          ORDER BY (public.flavor_of(pair.pair))) AS flavors,
    COALESCE(by_resource.amounts, '{}'::jsonb) AS amounts
   FROM (((public.cluster_queues q
     JOIN public.variants v ON (((v.workload_id = ((q.booking ->> 'workload_id'::text))::bigint) AND (v.name = (q.booking ->> 'variant'::text)))))
     JOIN public.workloads w ON ((w.id = v.workload_id)))
     LEFT JOIN LATERAL public.by_resource((q.booking -> 'demand'::text)) by_resource(amounts) ON (true))
  WHERE (v.shape IS NOT NULL);
CREATE TABLE public.bridges (
    name text NOT NULL COLLATE pg_catalog."C",
    seen_at timestamp with time zone NOT NULL
);
CREATE VIEW dashboard.bridges AS
 WITH work AS MATERIALIZED (
         SELECT COALESCE(((workloads.terms -> 'kubernetes'::text) ->> 'bridge'::text),
                CASE
                    WHEN (workloads.state = ANY (ARRAY['Admitted'::text, 'Evicting'::text])) THEN (workloads.run ->> 'bridge'::text)
                    ELSE NULL::text
                END) AS name,
            count(*) AS unfinished,
            count((workloads.run ->> 'claimed'::text)) AS claimed,
            count(*) FILTER (WHERE (workloads.state = 'Evicting'::text)) AS evicting
           FROM public.workloads
          WHERE ((workloads.state <> 'Finished'::text) AND ((workloads.terms ->> 'kubernetes'::text) IS NOT NULL))
          GROUP BY COALESCE(((workloads.terms -> 'kubernetes'::text) ->> 'bridge'::text),
                CASE
                    WHEN (workloads.state = ANY (ARRAY['Admitted'::text, 'Evicting'::text])) THEN (workloads.run ->> 'bridge'::text)
                    ELSE NULL::text
                END)
        )
 SELECT m.name AS bridge,
    COALESCE((((m.manifest ->> 'silent_since'::text) IS NULL) AND (bridges.seen_at >= (statement_timestamp() - '00:00:30'::interval))), false) AS alive,
    bridges.seen_at,
    (m.manifest ->> 'cluster'::text) AS cluster,
    public.texts_at(m.manifest, '$."flavors"[*]'::jsonpath) AS flavors,
    public.texts_at(m.manifest, '$."namespaces"[*]'::jsonpath) AS namespaces,
    COALESCE(work.unfinished, (0)::bigint) AS workloads,
    COALESCE(work.claimed, (0)::bigint) AS claimed,
    COALESCE(work.evicting, (0)::bigint) AS evicting
   FROM ((public.stored_manifests m
     LEFT JOIN public.bridges USING (name))
     LEFT JOIN work USING (name))
  WHERE (m.kind = 'Bridge'::text);
CREATE TABLE public.accounts (
    budget text NOT NULL COLLATE pg_catalog."C",
    period_start timestamp with time zone NOT NULL,
    spent json NOT NULL,
    held json NOT NULL
)
WITH (fillfactor='50');
CREATE VIEW public.budget_periods AS
 SELECT b.name,
    b.spec,
    a.held,
    start.start AS period_start,
        CASE
            WHEN (start.start = a.period_start) THEN a.spent
            ELSE NULL::json
        END AS spent,
    (((start.start AT TIME ZONE 'UTC'::text) + (('1 '::text || unit.unit))::interval) AT TIME ZONE 'UTC'::text) AS period_end
   FROM (( SELECT objects.name,
            ((objects.body)::jsonb -> 'spec'::text) AS spec
           FROM public.objects
          WHERE ((objects.kind = 'Budget'::text) AND (objects.body IS NOT NULL))
         OFFSET 0) b
     JOIN public.accounts a ON ((a.budget = b.name))),
    LATERAL NULLIF((b.spec ->> 'period'::text), 'Total'::text) unit(unit),
    LATERAL GREATEST(a.period_start, date_trunc(unit.unit, statement_timestamp(), 'UTC'::text)) start(start);
CREATE TABLE public.settlements (
    id bigint NOT NULL,
    budget text NOT NULL COLLATE pg_catalog."C",
    usage json NOT NULL,
    hold_seconds bigint,
    admitted_at timestamp with time zone,
    ended_at timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE VIEW public.budget_costs AS
 SELECT b.name AS budget,
    entries.pair,
    sum(entries.spent) AS spent,
    sum(entries.held) AS held
   FROM public.budget_periods b,
    LATERAL ( SELECT json_each_text.key,
            (json_each_text.value)::numeric AS value,
            0 AS "?column?"
           FROM json_each_text(b.spent) json_each_text(key, value)
        UNION ALL
         SELECT json_each_text.key,
            0,
            (json_each_text.value)::numeric AS value
           FROM json_each_text(b.held) json_each_text(key, value)
        UNION ALL
         SELECT json_each_text.key,
                CASE
                    WHEN (s.admitted_at IS NULL) THEN (0)::numeric
                    ELSE ((json_each_text.value)::numeric * GREATEST((0)::numeric, floor(((1000)::numeric * EXTRACT(epoch FROM (LEAST(s.ended_at, (s.admitted_at + ((s.hold_seconds)::double precision * '00:00:01'::interval))) - GREATEST(s.admitted_at, b.period_start)))))))
                END AS "case",
            (((- (json_each_text.value)::numeric) * (COALESCE(s.hold_seconds, (0)::bigint))::numeric) * (1000)::numeric)
           FROM public.settlements s,
            LATERAL json_each_text(s.usage) json_each_text(key, value)
          WHERE (s.budget = b.name)) entries(pair, spent, held)
  GROUP BY b.name, entries.pair;
CREATE VIEW dashboard.budgets AS
 WITH costs AS MATERIALIZED (
         SELECT budget_costs.budget,
            jsonb_agg(jsonb_build_object('pair', budget_costs.pair, 'spent', budget_costs.spent, 'held', budget_costs.held)) AS entries
           FROM public.budget_costs
          GROUP BY budget_costs.budget
        )
 SELECT b.name AS budget,
    (b.spec ->> ('clusterQueue'::text COLLATE "C")) AS cluster_queue,
    (b.spec ->> ('namespace'::text COLLATE "C")) AS namespace,
    (b.spec ->> 'period'::text) AS period,
    NULLIF(b.period_start, '1970-01-01 00:00:00+00'::timestamp with time zone) AS period_start,
    b.period_end,
    (stated.value ->> 'resource'::text) AS resource,
    (stated.value ->> 'flavor'::text) AS flavor,
    (hours.hours)::double precision AS hours,
    (used.spent)::double precision AS spent_hours,
    (used.held)::double precision AS held_hours,
    (GREATEST((0)::numeric, ((hours.hours - used.spent) - used.held)))::double precision AS left_hours
   FROM (( SELECT budget_periods.name,
            budget_periods.spec,
            budget_periods.period_start,
            budget_periods.period_end
           FROM public.budget_periods) b
     LEFT JOIN costs ON ((costs.budget = b.name))),
    LATERAL jsonb_array_elements((b.spec -> 'limits'::text)) stated(value),
    LATERAL public.written_value((stated.value ->> 'hours'::text)) hours(hours),
    LATERAL CAST(
        CASE
            WHEN ((stated.value ->> 'resource'::text) = 'cpu'::text) THEN '3600000000'::numeric
            ELSE '3600000'::numeric
        END AS numeric) an_hour(an_hour),
    LATERAL ( SELECT (COALESCE(sum(entry.spent), (0)::numeric) / an_hour.an_hour) AS spent,
            (COALESCE(sum(entry.held), (0)::numeric) / an_hour.an_hour) AS held
           FROM jsonb_to_recordset(costs.entries) entry(pair text, spent numeric, held numeric)
          WHERE ((public.resource_of(entry.pair) = (stated.value ->> 'resource'::text)) AND (public.flavor_of(entry.pair) = COALESCE((stated.value ->> 'flavor'::text), public.flavor_of(entry.pair))))) used;
CREATE TABLE public.domains (
    name text NOT NULL COLLATE pg_catalog."C",
    epoch bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    error text,
    retry_at timestamp with time zone
)
WITH (fillfactor='50');
CREATE VIEW public.quota_nodes AS
 SELECT objects.kind,
    objects.name,
    (COALESCE(((objects.body -> 'spec'::text) ->> 'cohortName'::text), ((objects.body -> 'spec'::text) ->> 'parentName'::text)) COLLATE "C") AS parent,
    (objects.body -> 'spec'::text) AS spec
   FROM public.objects
  WHERE ((objects.kind = ANY (ARRAY['ClusterQueue'::text, 'Cohort'::text])) AND (objects.body IS NOT NULL));
CREATE VIEW public.queue_problems AS
 WITH RECURSIVE queues AS (
         SELECT stored_manifests.name,
            (stored_manifests.manifest -> 'spec'::text) AS spec
           FROM public.stored_manifests
          WHERE (stored_manifests.kind = 'ClusterQueue'::text)
        ), parents AS (
         SELECT quota_nodes.name,
            quota_nodes.parent
           FROM public.quota_nodes
          WHERE ((quota_nodes.kind = 'Cohort'::text) AND (quota_nodes.parent IS NOT NULL))
        ), ancestors(cohort, path, next) AS (
         SELECT parents.name,
            ARRAY[parents.name] AS "array",
            parents.parent
           FROM parents
        UNION ALL
         SELECT ancestors.cohort,
            (ancestors.path || ancestors.next),
            parents.parent
           FROM (ancestors
             JOIN parents ON ((parents.name = ancestors.next)))
          WHERE (ancestors.next <> ALL (ancestors.path))
        ), flavors AS (
         SELECT stored_manifests.name,
            ((stored_manifests.manifest -> 'spec'::text) ->> 'topologyName'::text) AS topology
           FROM public.stored_manifests
          WHERE (stored_manifests.kind = 'ResourceFlavor'::text)
        ), problems(name, step, place, reason, cause) AS (
         SELECT queues.name,
            1 AS "?column?",
            0 AS "?column?",
            'Stopped'::text AS "?column?",
            ('its stopPolicy is '::text || (queues.spec ->> 'stopPolicy'::text)) AS "?column?"
           FROM queues
          WHERE ((queues.spec ->> 'stopPolicy'::text) <> 'None'::text)
        UNION ALL
         SELECT q.name,
            2,
            each.place,
                CASE
                    WHEN (f.name IS NULL) THEN 'FlavorNotFound'::text
                    ELSE 'TopologyNotFound'::text
                END AS "case",
            concat((('Topology '::text || f.topology) || ' of '::text), 'ResourceFlavor ', each.flavor, ' does not exist') AS concat
           FROM queues q,
            (LATERAL unnest(public.texts_at(q.spec, '$."resourceGroups"[*]."flavors"[*]."name"'::jsonpath)) WITH ORDINALITY each(flavor, place)
             LEFT JOIN flavors f ON ((f.name = each.flavor)))
          WHERE ((f.name IS NULL) OR ((f.topology IS NOT NULL) AND (NOT (f.topology IN ( SELECT objects.name
                   FROM public.objects
                  WHERE ((objects.kind = 'Topology'::text) AND (objects.body IS NOT NULL)))))))
        UNION ALL
         SELECT queues.name,
            3,
            each.place,
            'AdmissionCheckNotFound'::text,
            (('AdmissionCheck '::text || each.wanted) || ' does not exist'::text)
           FROM queues,
            LATERAL unnest(public.texts_at(queues.spec, '$."admissionChecksStrategy"."admissionChecks"[*]."name"'::jsonpath)) WITH ORDINALITY each(wanted, place)
          WHERE (NOT (each.wanted IN ( SELECT objects.name
                   FROM public.objects
                  WHERE ((objects.kind = 'AdmissionCheck'::text) AND (objects.body IS NOT NULL)))))
        UNION ALL
         SELECT queues.name,
            4,
            0,
            'CohortCycle'::text,
            (('its cohorts form a cycle ('::text || array_to_string((ancestors.path[array_position(ancestors.path, ancestors.next):] || ancestors.next), ' -> '::text)) || ')'::text)
           FROM (queues
             JOIN ancestors ON ((ancestors.cohort = (queues.spec ->> 'cohortName'::text))))
          WHERE (ancestors.next = ANY (ancestors.path))
        )
 SELECT DISTINCT ON (problems.name) problems.name AS cluster_queue,
    problems.reason,
    problems.cause
   FROM problems
  ORDER BY problems.name, problems.step, problems.place;
CREATE TABLE public.wakeups (
    id bigint NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    origin bigint,
    causes json NOT NULL,
    shapes json NOT NULL,
    released json NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    nodes json DEFAULT '[]'::json NOT NULL,
    released_by json DEFAULT '{}'::json NOT NULL,
    left_shapes json DEFAULT '[]'::json NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE VIEW dashboard.cluster_queues AS
 WITH problems AS MATERIALIZED (
         SELECT queue_problems.cluster_queue,
            queue_problems.reason,
            queue_problems.cause
           FROM public.queue_problems
        )
 SELECT q.name AS cluster_queue,
    (m.spec ->> ('cohortName'::text COLLATE "C")) AS cohort,
    (m.spec ->> 'stopPolicy'::text) AS stop_policy,
    (p.reason IS NULL) AS active,
    COALESCE(p.reason, 'Ready'::text) AS reason,
    COALESCE(('Admits nothing: '::text || p.cause), 'Admits workloads'::text) AS message,
    (m.spec ->> 'queueingStrategy'::text) AS queueing_strategy,
    public.texts_at(m.spec, '$."resourceGroups"[*]."flavors"[*]."name"'::jsonpath) AS flavors,
    public.texts_at(m.spec, '$."admissionChecksStrategy"."admissionChecks"[*]."name"'::jsonpath) AS admission_checks,
    d.failures AS failed_passes,
    d.error AS pass_error,
    ( SELECT min(wakeups.created_at) AS min
           FROM public.wakeups
          WHERE (wakeups.cluster_queue = q.name)) AS woken_at
   FROM (((public.cluster_queues q
     JOIN public.domains d ON ((d.name = q.domain)))
     JOIN ( SELECT stored_manifests.name,
            (stored_manifests.manifest -> 'spec'::text) AS spec
           FROM public.stored_manifests
          WHERE (stored_manifests.kind = 'ClusterQueue'::text)) m ON ((m.name = q.name)))
     LEFT JOIN problems p ON ((p.cluster_queue = q.name)));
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
CREATE TABLE public.dependencies (
    dependant_id bigint NOT NULL,
    number integer NOT NULL,
    target_id bigint NOT NULL,
    target_index integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    wanted text NOT NULL COLLATE pg_catalog."C",
    ended_as text COLLATE pg_catalog."C",
    array_id bigint
);
CREATE VIEW dashboard.dependencies AS
 SELECT own.namespace,
    own.name AS dependant,
    own.kind AS dependant_kind,
    own.uid AS dependant_uid,
    d.name AS target,
        CASE
            WHEN (target_uids.of_array IS NOT NULL) THEN 'Array'::text
            WHEN (target_uids.of_workload IS NOT NULL) THEN 'Workload'::text
            ELSE NULL::text
        END AS target_kind,
    COALESCE(target_uids.of_array, target_uids.of_workload) AS target_uid,
    d.wanted AS outcome,
    d.ended_as,
        CASE
            WHEN (d.ended_as IS NULL) THEN 'Waiting'::text
            WHEN ((d.wanted = 'Any'::text) OR (d.wanted = d.ended_as)) THEN 'Met'::text
            ELSE 'NotMet'::text
        END AS state,
    COALESCE(own.finished, ( SELECT ((a.outcome IS NOT NULL) AND (a.size = ( SELECT count(*) AS count
                   FROM public.element_outcomes
                  WHERE (element_outcomes.array_id = a.id))))
           FROM public.arrays a
          WHERE (a.id = d.dependant_id))) AS dependant_finished
   FROM (public.dependencies d
     JOIN ( SELECT workloads.id,
            workloads.namespace,
            workloads.name,
            'Workload'::text AS kind,
            workloads.uid,
            (workloads.state = 'Finished'::text) AS finished
           FROM public.workloads
          WHERE (workloads.id = ANY (ARRAY( SELECT dependencies.dependant_id
                   FROM public.dependencies)))
        UNION ALL
         SELECT arrays.id,
            arrays.namespace,
            arrays.name,
            'Array'::text,
            ((arrays.template ->> 'uid'::text))::uuid AS uuid,
            NULL::boolean
           FROM public.arrays) own ON ((own.id = d.dependant_id))),
    LATERAL ( SELECT
                CASE
                    WHEN (d.target_index < 0) THEN ( SELECT ((arrays.template ->> 'uid'::text))::uuid AS uuid
                       FROM public.arrays
                      WHERE (arrays.id = d.target_id))
                    ELSE NULL::uuid
                END AS "case",
            ( SELECT workloads.uid
                   FROM public.workloads
                  WHERE ((workloads.namespace = own.namespace) AND (workloads.name = d.name) AND (COALESCE(workloads.array_id, workloads.id) = d.target_id))) AS uid
         OFFSET 0) target_uids(of_array, of_workload);
CREATE VIEW dashboard.evictions AS
 SELECT holdings.held_until AS "time",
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
    unsaved.seconds AS lost_seconds,
    ( SELECT jsonb_object_agg(jsonb_each.key, ((jsonb_each.value)::double precision * unsaved.seconds)) AS jsonb_object_agg
           FROM jsonb_each(holdings.amounts) jsonb_each(key, value)) AS lost_resource_seconds,
    holdings.checkpointed_at,
    holdings.amounts
   FROM public.holdings,
    LATERAL ( SELECT GREATEST((0)::double precision, public.seconds_between(COALESCE(holdings.checkpointed_at, holdings.admitted_at), holdings.held_until)) AS "greatest") unsaved(seconds)
  WHERE ((holdings.admitted_at IS NOT NULL) AND (holdings.reason <> ALL (ARRAY['Finished'::text, 'PodsReclaimed'::text, 'Retrying'::text])));
CREATE VIEW public.usage_policy AS
 SELECT COALESCE((rtrim((configuration.stated ->> 'usageHalfLifeTime'::text), 's'::text))::numeric, ((168 * 3600))::numeric) AS half_life,
    (configuration.stated -> 'resourceWeights'::text) AS weights
   FROM ( SELECT ( SELECT ((objects.body)::jsonb -> 'admissionFairSharing'::text)
                   FROM public.objects
                  WHERE ((objects.kind = 'Configuration'::text) AND (objects.body IS NOT NULL))) AS "?column?") configuration(stated);
CREATE VIEW dashboard.local_queue_usage AS
 SELECT q.name AS cluster_queue,
    l.namespace,
    l.name AS queue,
    (weight.weight)::double precision AS weight,
    COALESCE(decayed.average, '{}'::jsonb) AS average,
        CASE
            WHEN (weight.weight = (0)::numeric) THEN 'Infinity'::double precision
            ELSE (round((COALESCE(decayed.total, (0)::numeric) / weight.weight), 18))::double precision
        END AS weighted_usage
   FROM ((public.quota_nodes n
     JOIN public.cluster_queues q ON ((q.name = n.name)))
     JOIN public.objects l ON (((l.kind = 'LocalQueue'::text) AND (((l.body -> 'spec'::text) ->> 'clusterQueue'::text) = q.name)))),
    public.usage_policy,
    LATERAL COALESCE(((((l.body -> 'spec'::text) -> 'fairSharing'::text) ->> 'weight'::text))::numeric, (1)::numeric) weight(weight),
    LATERAL jsonb_extract_path(q.past_use, VARIADIC ARRAY[((l.namespace || '/'::text) || l.name)]) past(past),
    LATERAL GREATEST((0)::numeric, EXTRACT(epoch FROM (statement_timestamp() - ((past.past ->> 'at'::text))::timestamp with time zone))) seconds(seconds),
    LATERAL CAST(
        CASE
            WHEN (seconds.seconds < ((200)::numeric * usage_policy.half_life)) THEN power(0.5, (seconds.seconds / usage_policy.half_life))
            ELSE (0)::numeric
        END AS numeric) kept(kept),
    LATERAL ( SELECT jsonb_object_agg(sums.resource, (round(sums.amount, 18))::double precision) AS average,
            sum((sums.amount * COALESCE(((usage_policy.weights ->> sums.resource))::numeric, (1)::numeric))) AS total
           FROM ( SELECT parts.resource,
                    sum(parts.amount) AS amount
                   FROM ( SELECT jsonb_each_text.key,
                            ((jsonb_each_text.value)::numeric * kept.kept) AS "?column?"
                           FROM jsonb_each_text((past.past -> 'average'::text)) jsonb_each_text(key, value)
                        UNION ALL
                         SELECT parts_of.resource,
                            ((parts_of.amount)::numeric * ((1)::numeric - kept.kept))
                           FROM public.parts_of((past.past -> 'held'::text)) parts_of(held_flavor, resource, amount)) parts(resource, amount)
                  GROUP BY parts.resource) sums) decayed
  WHERE ((n.kind = 'ClusterQueue'::text) AND (((n.spec -> 'admissionScope'::text) ->> 'admissionMode'::text) = 'UsageBasedAdmissionFairSharing'::text));
CREATE VIEW public.local_queue_rules AS
 SELECT l.namespace,
    l.name AS queue,
    ((l.manifest -> 'spec'::text) ->> ('clusterQueue'::text COLLATE "C")) AS cluster_queue,
    COALESCE(((l.manifest -> 'spec'::text) ->> 'stopPolicy'::text), 'None'::text) AS stop_policy,
    (q.name IS NOT NULL) AS has_cluster_queue,
    COALESCE(public.meets_selector((COALESCE(((n.manifest -> 'metadata'::text) -> 'labels'::text), '{}'::jsonb) || jsonb_build_object('kubernetes.io/metadata.name', l.namespace)), ((q.manifest -> 'spec'::text) -> 'namespaceSelector'::text)), true) AS is_selected
   FROM ((public.stored_manifests l
     LEFT JOIN public.stored_manifests q ON (((q.kind = 'ClusterQueue'::text) AND (q.name = ((l.manifest -> 'spec'::text) ->> 'clusterQueue'::text)))))
     LEFT JOIN public.stored_manifests n ON (((n.kind = 'Namespace'::text) AND (n.name = l.namespace))))
  WHERE (l.kind = 'LocalQueue'::text);
CREATE VIEW dashboard.local_queues AS
 WITH problems AS MATERIALIZED (
         SELECT queue_problems.cluster_queue,
            queue_problems.reason,
            queue_problems.cause
           FROM public.queue_problems
        )
 SELECT local_queue_rules.namespace,
    local_queue_rules.queue,
    local_queue_rules.cluster_queue,
    local_queue_rules.stop_policy,
    (idle.reason IS NULL) AS active,
    COALESCE(idle.reason, 'Ready'::text) AS reason,
    COALESCE(('Admits nothing: '::text || idle.cause), 'Admits workloads'::text) AS message
   FROM ((public.local_queue_rules
     LEFT JOIN problems p USING (cluster_queue))
     LEFT JOIN LATERAL ( SELECT causes.reason,
            causes.cause
           FROM ( VALUES (1,(local_queue_rules.stop_policy <> 'None'::text),'Stopped'::text,('its stopPolicy is '::text || local_queue_rules.stop_policy)), (2,(NOT local_queue_rules.has_cluster_queue),'ClusterQueueDoesNotExist'::text,format('ClusterQueue %s does not exist'::text, local_queue_rules.cluster_queue)), (3,(p.cause IS NOT NULL),'ClusterQueueIsInactive'::text,format('ClusterQueue %s is inactive: %s'::text, local_queue_rules.cluster_queue, p.cause)), (4,(NOT local_queue_rules.is_selected),'NamespaceNotSelected'::text,format('the namespaceSelector of ClusterQueue %s does not match %s'::text, local_queue_rules.cluster_queue, local_queue_rules.namespace))) causes(step, holds, reason, cause)
          WHERE causes.holds
          ORDER BY causes.step
         LIMIT 1) idle ON (true));
CREATE VIEW dashboard.maintenance_windows AS
 WITH labelled AS MATERIALIZED (
         SELECT machines.name,
            machines.labels
           FROM public.machines
        )
 SELECT w.name AS maintenance_window,
        CASE
            WHEN (now() < w.starts_at) THEN 'Scheduled'::text
            WHEN (now() < w.ends_at) THEN 'Active'::text
            ELSE 'Ended'::text
        END AS phase,
    w.starts_at,
    w.ends_at,
    ((w.spec ->> 'leadTimeSeconds'::text))::bigint AS lead_time_seconds,
    (w.spec -> 'nodeSelector'::text) AS node_selector,
    ARRAY( SELECT jsonb_array_elements_text((w.spec -> 'flavors'::text)) AS jsonb_array_elements_text
          ORDER BY (jsonb_array_elements_text((w.spec -> 'flavors'::text)))) AS flavors,
    ARRAY( SELECT m.name
           FROM labelled m
          WHERE public.meets_selector(m.labels, (w.spec -> 'nodeSelector'::text))
          ORDER BY m.name) AS nodes
   FROM ( SELECT objects.name,
            ((objects.body)::jsonb -> 'spec'::text) AS spec,
            (((objects.body -> 'spec'::text) ->> 'start'::text))::timestamp with time zone AS starts_at,
            (((objects.body -> 'spec'::text) ->> 'end'::text))::timestamp with time zone AS ends_at
           FROM public.objects
          WHERE ((objects.kind = 'MaintenanceWindow'::text) AND (objects.body IS NOT NULL))
         OFFSET 0) w;
CREATE TABLE public.placements (
    workload_id bigint NOT NULL,
    variant text NOT NULL COLLATE pg_catalog."C",
    pod_set text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    pods integer NOT NULL,
    usage json NOT NULL,
    flavors text[] NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    repels boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='5000', vacuum_truncate='false');
CREATE VIEW dashboard.maintenance_workloads AS
 WITH windows AS MATERIALIZED (
         SELECT maintenance_windows.maintenance_window,
            maintenance_windows.starts_at,
            maintenance_windows.nodes,
            (maintenance_windows.flavors || ARRAY( SELECT f.name
                   FROM public.objects f,
                    LATERAL COALESCE((((f.body)::jsonb -> 'spec'::text) -> 'nodeLabels'::text), '{}'::jsonb) labels(labels)
                  WHERE ((f.kind = 'ResourceFlavor'::text) AND (f.body IS NOT NULL) AND public.meets_selector(labels.labels, maintenance_windows.node_selector) AND (labels.labels ?& ARRAY( SELECT (jsonb_path_query(maintenance_windows.node_selector, '$."matchExpressions"[*]."key"'::jsonpath) #>> '{}'::text[])))))) AS flavors
           FROM dashboard.maintenance_windows
          WHERE (maintenance_windows.phase <> 'Ended'::text)
        ), holders AS (
         SELECT p.maintenance_window,
            p.starts_at,
            p.workload_id,
            v.state
           FROM ( SELECT windows.maintenance_window,
                    windows.starts_at,
                    placements.workload_id,
                    placements.variant,
                    array_agg(node.node) AS nodes
                   FROM windows,
                    (LATERAL unnest(windows.nodes) node(node)
                     JOIN public.placements USING (node))
                  GROUP BY windows.maintenance_window, windows.starts_at, placements.workload_id, placements.variant) p,
            LATERAL ( SELECT variants.state
                   FROM public.variants
                  WHERE ((variants.workload_id = p.workload_id) AND (variants.name = p.variant))
                 OFFSET 0) v,
            LATERAL ( SELECT ((workloads.run -> 'pods'::text) -> 'places'::text) AS places,
                    (((workloads.run -> 'pods'::text) -> 'ended'::text))::jsonb AS ended
                   FROM public.workloads
                  WHERE (workloads.id = p.workload_id)
                 OFFSET 0) w_1
          WHERE ((v.state = 'QuotaReserved'::text) OR (w_1.ended IS NULL) OR (EXISTS ( SELECT
                   FROM json_array_elements(w_1.places) WITH ORDINALITY pod(place, number)
                  WHERE (((pod.place ->> 1) = ANY (p.nodes)) AND ((w_1.ended -> ((pod.number - 1))::text) IS NULL)))))
        UNION ALL
         SELECT windows.maintenance_window,
            windows.starts_at,
            variants.workload_id,
            variants.state
           FROM windows,
            public.variants,
            LATERAL json_object_keys(variants.usage) pair(pair)
          WHERE ((variants.reservation IS NOT NULL) AND (public.flavor_of(pair.pair) = ANY (windows.flavors)))
        )
 SELECT there.maintenance_window,
    w.namespace,
    w.name AS workload,
    w.uid,
    w.owner,
    (there.is_admitted AND COALESCE(((((w.run ->> 'must_end_by'::text))::timestamp with time zone + ((COALESCE(((w.terms ->> 'grace_period_seconds'::text))::bigint, (0)::bigint))::double precision * '00:00:01'::interval)) > there.starts_at), true)) AS to_evict
   FROM ( SELECT holders.maintenance_window,
            holders.starts_at,
            holders.workload_id,
            bool_or((holders.state = 'Admitted'::text)) AS is_admitted
           FROM holders
          GROUP BY holders.maintenance_window, holders.starts_at, holders.workload_id) there,
    LATERAL ( SELECT workloads.id,
            workloads.uid,
            workloads.namespace,
            workloads.name,
            workloads.queue,
            workloads.cluster_queue,
            workloads.priority,
            workloads.pod_sets,
            workloads.terms,
            workloads.active,
            workloads.state,
            workloads.reason,
            workloads.message,
            workloads.outcome,
            workloads.attempt,
            workloads.evictions,
            workloads.pinned_variant,
            workloads.pinned_flavor,
            workloads.run,
            workloads.starting,
            workloads.strikes,
            workloads.strike_epoch,
            workloads.layout,
            workloads.created_at,
            workloads.admitted_at,
            workloads.finished_at,
            workloads.due_at,
            workloads.version,
            workloads.owner,
            workloads.array_id,
            workloads.array_index,
            workloads.has_dependants
           FROM public.workloads
          WHERE (workloads.id = there.workload_id)
         OFFSET 0) w;
CREATE VIEW dashboard.manifests AS
 SELECT stored_manifests.kind,
    NULLIF(stored_manifests.namespace, ''::text) AS namespace,
    stored_manifests.name,
    COALESCE(((stored_manifests.manifest -> 'metadata'::text) -> 'labels'::text), '{}'::jsonb) AS labels,
    COALESCE((stored_manifests.manifest -> 'spec'::text), (stored_manifests.manifest - ARRAY['apiVersion'::text, 'kind'::text, 'metadata'::text])) AS spec
   FROM public.stored_manifests
  WHERE (stored_manifests.kind = ANY (ARRAY['Budget'::text, 'ClusterQueue'::text, 'Cohort'::text, 'Configuration'::text, 'LimitRange'::text, 'LocalQueue'::text, 'MaintenanceWindow'::text, 'Namespace'::text, 'PriorityClass'::text, 'ResourceFlavor'::text, 'Topology'::text, 'WorkloadPriorityClass'::text]));
CREATE TABLE public.pod_measurements (
    workload_id bigint NOT NULL,
    attempt integer NOT NULL,
    rank integer NOT NULL,
    uid uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    has_ended boolean NOT NULL,
    measured_at timestamp with time zone NOT NULL,
    seconds double precision NOT NULL,
    cpu_asked double precision NOT NULL,
    cpu_seconds double precision NOT NULL,
    memory_asked bigint NOT NULL,
    memory_seconds double precision NOT NULL,
    memory_byte_seconds double precision NOT NULL,
    memory_peak bigint,
    gpus_asked bigint NOT NULL,
    gpu_seconds double precision NOT NULL,
    gpu_busy_seconds double precision NOT NULL,
    gpus jsonb
)
WITH (fillfactor='90');
CREATE VIEW dashboard.measured_gpus AS
 SELECT m.node,
    g.index AS gpu,
    m.namespace,
    m.name AS workload,
    m.uid,
    m.owner,
    m.queue,
    m.cluster_queue,
    m.rank,
    m.measured_at,
    g.utilisation,
    g.memory_peak,
        CASE
            WHEN (m.measured_at > (now() - '00:05:00'::interval)) THEN g.idle_seconds
            ELSE NULL::double precision
        END AS idle_seconds
   FROM public.variants v,
    LATERAL ( SELECT workloads.attempt
           FROM public.workloads
          WHERE (workloads.id = v.workload_id)
         OFFSET 0) w,
    LATERAL ( SELECT pod_measurements.workload_id,
            pod_measurements.attempt,
            pod_measurements.rank,
            pod_measurements.uid,
            pod_measurements.namespace,
            pod_measurements.name,
            pod_measurements.owner,
            pod_measurements.queue,
            pod_measurements.cluster_queue,
            pod_measurements.node,
            pod_measurements.has_ended,
            pod_measurements.measured_at,
            pod_measurements.seconds,
            pod_measurements.cpu_asked,
            pod_measurements.cpu_seconds,
            pod_measurements.memory_asked,
            pod_measurements.memory_seconds,
            pod_measurements.memory_byte_seconds,
            pod_measurements.memory_peak,
            pod_measurements.gpus_asked,
            pod_measurements.gpu_seconds,
            pod_measurements.gpu_busy_seconds,
            pod_measurements.gpus
           FROM public.pod_measurements
          WHERE ((pod_measurements.workload_id = v.workload_id) AND (pod_measurements.attempt = w.attempt) AND (NOT pod_measurements.has_ended) AND (pod_measurements.gpus IS NOT NULL))
         OFFSET 0) m,
    LATERAL jsonb_to_recordset(m.gpus) g(index integer, utilisation double precision, memory_peak bigint, idle_seconds double precision)
  WHERE (v.state = ANY (ARRAY['Admitted'::text, 'Evicting'::text]));
CREATE VIEW dashboard.measured_pods AS
 SELECT pod_measurements.namespace,
    pod_measurements.name AS workload,
    pod_measurements.uid,
    pod_measurements.owner,
    pod_measurements.attempt,
    pod_measurements.rank,
    pod_measurements.node,
    pod_measurements.has_ended,
    pod_measurements.measured_at,
    pod_measurements.seconds,
    pod_measurements.cpu_asked,
    (pod_measurements.cpu_seconds / NULLIF(pod_measurements.seconds, (0)::double precision)) AS cpu_mean,
    pod_measurements.memory_asked,
    (pod_measurements.memory_byte_seconds / NULLIF(pod_measurements.memory_seconds, (0)::double precision)) AS memory_mean,
    pod_measurements.memory_peak,
    pod_measurements.gpus_asked,
    (pod_measurements.gpu_busy_seconds / NULLIF(pod_measurements.gpu_seconds, (0)::double precision)) AS gpu_utilisation
   FROM public.pod_measurements;
CREATE TABLE public.daily_measurements (
    day date NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    cpu_asked_hours double precision,
    cpu_used_hours double precision,
    memory_asked_hours double precision,
    memory_used_hours double precision,
    gpu_asked_hours double precision,
    gpu_used_hours double precision,
    gpu_unknown_hours double precision
);
CREATE VIEW dashboard.measured_usage AS
 SELECT daily_measurements.day,
    daily_measurements.namespace,
    daily_measurements.owner,
    daily_measurements.queue,
    daily_measurements.cluster_queue,
    daily_measurements.cpu_asked_hours,
    daily_measurements.cpu_used_hours,
    daily_measurements.memory_asked_hours,
    daily_measurements.memory_used_hours,
    daily_measurements.gpu_asked_hours,
    daily_measurements.gpu_used_hours,
    daily_measurements.gpu_unknown_hours
   FROM public.daily_measurements;
CREATE TABLE public.workload_measurements (
    workload_id bigint NOT NULL,
    uid uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    started_at timestamp with time zone NOT NULL,
    measured_at timestamp with time zone NOT NULL,
    memory_asked bigint NOT NULL,
    memory_peak bigint,
    cpu_asked_hours double precision,
    cpu_used_hours double precision,
    memory_asked_hours double precision,
    memory_used_hours double precision,
    gpu_asked_hours double precision,
    gpu_used_hours double precision,
    gpu_unknown_hours double precision
);
CREATE VIEW dashboard.measured_workloads AS
 SELECT workload_measurements.namespace,
    workload_measurements.name,
    workload_measurements.uid,
    workload_measurements.owner,
    workload_measurements.queue,
    workload_measurements.cluster_queue,
    workload_measurements.started_at,
    workload_measurements.measured_at,
    workload_measurements.memory_asked,
    workload_measurements.memory_peak,
    workload_measurements.cpu_asked_hours,
    workload_measurements.cpu_used_hours,
    workload_measurements.memory_asked_hours,
    workload_measurements.memory_used_hours,
    workload_measurements.gpu_asked_hours,
    workload_measurements.gpu_used_hours,
    workload_measurements.gpu_unknown_hours
   FROM public.workload_measurements;
CREATE VIEW dashboard.node_resources AS
 SELECT parts.node,
    parts.resource,
    sum(parts.allocatable) AS allocatable,
    sum(parts.allocated) AS allocated,
    GREATEST((0)::double precision, (sum(parts.allocatable) - sum(parts.allocated))) AS free
   FROM ( SELECT node_statuses.node,
            json_each_text.key AS resource,
            (public.quantity_value(json_each_text.value))::double precision AS allocatable,
            0 AS allocated,
            true AS listed
           FROM public.node_statuses,
            LATERAL json_each_text((node_statuses.status -> 'allocatable'::text)) json_each_text(key, value)
        UNION ALL
         SELECT placements.node,
            json_each_text.key,
            0,
            public.natural_amount(json_each_text.key, sum((json_each_text.value)::double precision)) AS natural_amount,
            false
           FROM public.placements,
            LATERAL json_each_text(placements.usage) json_each_text(key, value)
          WHERE (placements.node IN ( SELECT objects.name
                   FROM public.objects
                  WHERE ((objects.kind = 'Node'::text) AND (objects.body IS NOT NULL))))
          GROUP BY placements.node, json_each_text.key) parts
  GROUP BY parts.node, parts.resource
 HAVING ((parts.resource <> 'pods'::text) OR bool_or(parts.listed));
CREATE VIEW public.placing_flavors AS
 SELECT f.name,
    COALESCE((((f.body)::jsonb -> 'spec'::text) -> 'nodeLabels'::text), '{}'::jsonb) AS labels,
    ARRAY( SELECT (json_array_elements(((t.body -> 'spec'::text) -> 'levels'::text)) ->> 'nodeLabel'::text)) AS levels,
    (t.body IS NULL) AS needs_agent
   FROM (public.objects f
     LEFT JOIN public.objects t ON (((t.kind = 'Topology'::text) AND (t.name = ((f.body -> 'spec'::text) ->> 'topologyName'::text)))))
  WHERE ((f.kind = 'ResourceFlavor'::text) AND (f.body IS NOT NULL) AND ((t.body IS NOT NULL) OR (((f.body -> 'spec'::text) ->> 'topologyName'::text) IS NULL)));
CREATE VIEW dashboard.nodes AS
 WITH flavors AS MATERIALIZED (
         SELECT placing_flavors.name,
            placing_flavors.labels,
            placing_flavors.levels,
            placing_flavors.needs_agent
           FROM public.placing_flavors
          ORDER BY placing_flavors.name
        )
 SELECT m.name AS node,
        CASE
            WHEN (NOT m.ready) THEN 'NotReady'::text
            WHEN m.cordoned THEN 'Cordoned'::text
            ELSE 'Ready'::text
        END AS state,
    m.ready,
    m.cordoned,
    COALESCE(((1)::numeric - ((m.spec ->> 'failureProbability'::text))::numeric), ((m.spec ->> 'availability'::text))::numeric) AS availability,
    m.labels,
    COALESCE((m.spec -> 'taints'::text), '[]'::jsonb) AS taints,
    ARRAY( SELECT f.name
           FROM flavors f
          WHERE (((NOT f.needs_agent) OR (m.spec ? 'agent'::text)) AND (m.labels @> f.labels) AND (m.labels ?& f.levels))
          ORDER BY f.name) AS flavors,
    COALESCE(placed.pods, (0)::bigint) AS pods,
    COALESCE(placed.workloads, (0)::bigint) AS workloads
   FROM (public.machines m
     LEFT JOIN ( SELECT placements.node,
            sum(placements.pods) AS pods,
            count(DISTINCT placements.workload_id) AS workloads
           FROM public.placements
          GROUP BY placements.node) placed ON ((placed.node = m.name)));
CREATE VIEW public.awaited_targets AS
 SELECT dependencies.dependant_id,
        CASE
            WHEN (dependencies.ended_as IS NULL) THEN (((lpad((dependencies.number)::text, 10, '0'::text) || dependencies.name) || ' to '::text) ||
            CASE dependencies.wanted
                WHEN 'Succeeded'::text THEN 'succeed'::text
                WHEN 'Failed'::text THEN 'fail'::text
                ELSE 'end'::text
            END)
            ELSE NULL::text
        END AS awaited
   FROM public.dependencies;
CREATE TABLE public.explained_queues (
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    version text,
    is_lasting boolean NOT NULL,
    is_complete boolean NOT NULL,
    checked_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    reason text,
    message text
);
ALTER TABLE ONLY public.explained_queues ALTER COLUMN checked_at SET STATISTICS 0;
CREATE VIEW public.freshly_explained AS
 SELECT explained_queues.cluster_queue,
    explained_queues.version,
    explained_queues.is_lasting,
    explained_queues.is_complete,
    explained_queues.checked_at,
    explained_queues.due_at,
    explained_queues.reason,
    explained_queues.message
   FROM public.explained_queues
  WHERE (explained_queues.checked_at > (statement_timestamp() - '00:01:00'::interval));
CREATE VIEW public.queue_blockers AS
 WITH problems AS MATERIALIZED (
         SELECT queue_problems.cluster_queue,
            queue_problems.reason,
            queue_problems.cause
           FROM public.queue_problems
        )
 SELECT l.namespace,
    l.queue,
        CASE
            WHEN (d.failures > 0) THEN ARRAY['PassFailed'::text, format('The scheduler has failed on its queue %s times in a row; tell an operator.'::text, d.failures)]
            WHEN (p.reason IS NOT NULL) THEN ARRAY[replace(p.reason, 'Stopped'::text, 'ClusterQueueStopped'::text), format('ClusterQueue %s admits nothing: %s.'::text, q.name, p.cause)]
            WHEN (l.stop_policy <> 'None'::text) THEN ARRAY['LocalQueueStopped'::text, format('LocalQueue %s is stopped: its stopPolicy is %s.'::text, l.queue, l.stop_policy)]
            ELSE ARRAY['NamespaceNotSelected'::text, format('The namespaceSelector of ClusterQueue %s does not match namespace %s.'::text, q.name, l.namespace)]
        END AS blocker
   FROM (((public.local_queue_rules l
     JOIN public.cluster_queues q ON ((q.name = l.cluster_queue)))
     JOIN public.domains d ON ((d.name = q.domain)))
     LEFT JOIN problems p ON ((p.cluster_queue = q.name)))
  WHERE ((d.failures > 0) OR (p.reason IS NOT NULL) OR (l.stop_policy <> 'None'::text) OR (NOT l.is_selected));
CREATE TABLE public.reasons (
    subject bigint NOT NULL,
    is_shape boolean NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    precedence integer NOT NULL,
    reason text,
    message text
);
ALTER TABLE ONLY public.reasons ALTER COLUMN is_shape SET STATISTICS 0;
CREATE VIEW dashboard.pending_reasons AS
 WITH stopped AS MATERIALIZED (
         SELECT jsonb_object_agg(((queue_blockers.namespace || '/'::text) || queue_blockers.queue), queue_blockers.blocker) AS by_queue
           FROM public.queue_blockers
        ), shared AS MATERIALIZED (
         SELECT jsonb_object_agg(each.id, jsonb_build_array(each.first, each.waiting, each.total)) AS by_array
           FROM ( SELECT arrays.id,
                    min(awaited_targets.awaited) AS first,
                    count(awaited_targets.awaited) AS waiting,
                    count(*) AS total
                   FROM (public.arrays
                     JOIN public.awaited_targets ON ((awaited_targets.dependant_id = arrays.id)))
                  GROUP BY arrays.id) each
        )
 SELECT w.namespace,
    w.name,
    found.blocker[1] AS reason,
    COALESCE(found.blocker[2], ( SELECT (public.dependency_blocker(LEAST(awaited.first, (awaited.of_array ->> 0)), (awaited.waiting + COALESCE(((awaited.of_array -> 1))::bigint, (0)::bigint)), (awaited.total + COALESCE(((awaited.of_array -> 2))::bigint, (0)::bigint))))[2] AS dependency_blocker
           FROM ( SELECT min(awaited_targets.awaited) AS first,
                    count(awaited_targets.awaited) AS waiting,
                    count(*) AS total,
                    (( SELECT shared.by_array
                           FROM shared) -> (w.array_id)::text) AS of_array
                   FROM public.awaited_targets
                  WHERE (awaited_targets.dependant_id = w.id)) awaited)) AS message
   FROM ((public.workloads w
     LEFT JOIN public.variants best ON (((best.workload_id = w.id) AND (best.rank = 0) AND (best.shape IS NOT NULL))))
     LEFT JOIN public.reasons usual ON ((((usual.subject = best.shape) AND (usual.cluster_queue = w.cluster_queue)) AND usual.is_shape AND (usual.cluster_queue IN ( SELECT freshly_explained.cluster_queue
           FROM public.freshly_explained))))),
    LATERAL ( SELECT (( SELECT stopped.by_queue
                   FROM stopped) -> ((w.namespace || '/'::text) || w.queue)) AS "?column?") stop(blocker),
    LATERAL ( SELECT COALESCE(
                CASE
                    WHEN (w.state = 'Inactive'::text) THEN ARRAY['Inactive'::text, format('It is deactivated (%s), and waits to be activated.'::text, COALESCE(NULLIF(w.message, ''::text), w.reason))]
                    WHEN (w.state = 'QuotaReserved'::text) THEN ( SELECT ARRAY['WaitingForCheck'::text, concat('It has held quota since ', public.time_of(v.reserved_at), ', and waits for check ', json_each.key, (': '::text || NULLIF((json_each.value ->> 'message'::text), ''::text)), '.')] AS "array"
                       FROM public.variants v,
                        LATERAL json_each(v.checks) WITH ORDINALITY json_each(key, value, ordinality)
                      WHERE ((v.workload_id = w.id) AND (v.state = 'QuotaReserved'::text) AND (COALESCE((json_each.value ->> 'state'::text), 'Pending'::text) = 'Pending'::text))
                      ORDER BY v.rank, json_each.ordinality
                     LIMIT 1)
                    WHEN (stop.blocker IS NOT NULL) THEN ARRAY[(stop.blocker ->> 0), (stop.blocker ->> 1)]
                    WHEN ((best.workload_id IS NULL) AND public.awaits_dependencies(w.run)) THEN ARRAY['WaitingForDependency'::text]
                    WHEN ((w.due_at IS NOT NULL) AND ((w.run -> 'not_before'::text) IS NOT NULL)) THEN ARRAY['NotBefore'::text, format('It is not queued before %s.'::text, public.time_of(((w.run ->> 'not_before'::text))::timestamp with time zone))]
                    WHEN ((w.due_at IS NOT NULL) AND ((w.run -> 'requeue_at'::text) IS NOT NULL)) THEN ARRAY['BackingOff'::text, format('%s, and waits until %s.'::text,
                    CASE
                        WHEN (w.reason = 'Retrying'::text) THEN ('It failed in attempt '::text || w.attempt)
                        ELSE 'It did not start in time'::text
                    END, public.time_of(((w.run ->> 'requeue_at'::text))::timestamp with time zone))]
                    WHEN ((w.id, w.cluster_queue) IN ( SELECT reasons.subject,
                        reasons.cluster_queue
                       FROM (public.reasons
                         JOIN public.freshly_explained USING (cluster_queue))
                      WHERE (NOT reasons.is_shape))) THEN ( SELECT ARRAY[reasons.reason, reasons.message] AS "array"
                       FROM public.reasons
                      WHERE (((reasons.subject = w.id) AND (reasons.is_shape = false) AND (reasons.cluster_queue = w.cluster_queue)) AND (reasons.reason IS NOT NULL)))
                    WHEN ((usual.precedence <= 2) OR ((usual.reason IS NOT NULL) AND (best.name = 'default'::text) AND (best.flavors IS NULL))) THEN ARRAY[usual.reason, usual.message]
                    WHEN ((best.shape IS NOT NULL) AND (usual.reason IS NULL)) THEN ( SELECT ARRAY[freshly_explained.reason, freshly_explained.message] AS "array"
                       FROM public.freshly_explained
                      WHERE ((freshly_explained.cluster_queue = w.cluster_queue) AND (freshly_explained.reason IS NOT NULL) AND (w.created_at < freshly_explained.checked_at)))
                    ELSE COALESCE(( SELECT
                            CASE
                                WHEN (r.reason IS NOT NULL) THEN ARRAY[r.reason, r.message]
                                WHEN (v.shape IS NOT NULL) THEN ( SELECT ARRAY[freshly_explained.reason, freshly_explained.message] AS "array"
                                   FROM public.freshly_explained
                                  WHERE ((freshly_explained.cluster_queue = w.cluster_queue) AND (freshly_explained.reason IS NOT NULL) AND (w.created_at < freshly_explained.checked_at)))
                                WHEN (v.state = 'Pending'::text) THEN ARRAY['Delayed'::text, format('It joins the line at %s.'::text, public.time_of(v.not_before))]
                                WHEN ((NOT v.rejected) AND (w.pinned_variant IS NULL)) THEN ARRAY['BelowMinAvailability'::text, (v.name || ' does not meet its minAvailability, and so does not race.'::text)]
                                ELSE NULL::text[]
                            END AS "case"
                       FROM (public.variants v
                         LEFT JOIN LATERAL ( SELECT reasons.subject,
                                reasons.is_shape,
                                reasons.cluster_queue,
                                reasons.precedence,
                                reasons.reason,
                                reasons.message
                               FROM public.reasons
                              WHERE (((reasons.subject = v.shape) AND (reasons.is_shape = true) AND (reasons.cluster_queue = w.cluster_queue)) AND (w.cluster_queue IN ( SELECT freshly_explained.cluster_queue
                                       FROM public.freshly_explained)))
                             OFFSET 0) r ON (true))
                      WHERE (v.workload_id = w.id)
                      ORDER BY COALESCE(r.precedence,
                            CASE
                                WHEN (v.shape IS NOT NULL) THEN 3
                                WHEN (v.state = 'Pending'::text) THEN 2
                                ELSE 6
                            END), v.rejected, v.rank
                     LIMIT 1),
                    CASE
                        WHEN ((w.terms -> 'allowed_flavors'::text) IS NOT NULL) THEN ( SELECT ARRAY['FlavorNotAllowed'::text, format('ClusterQueue %s offers none of its allowedFlavors (%s).'::text, w.cluster_queue, array_to_string(public.texts_at((w.terms)::jsonb, '$."allowed_flavors"[*]'::jsonpath), ', '::text))] AS "array"
                          WHERE (NOT (EXISTS ( SELECT
                                   FROM public.variants
                                  WHERE (variants.workload_id = w.id)))))
                        ELSE NULL::text[]
                    END)
                END, ARRAY['NotExplained'::text, 'No worker has explained it in the last minute. `queueing explain` says why it waits.'::text]) AS blocker
         OFFSET 0) found
  WHERE ((w.cluster_queue = ANY (ARRAY( SELECT cluster_queues.name
           FROM public.cluster_queues))) AND (w.state = ANY (ARRAY['Pending'::text, 'QuotaReserved'::text, 'Inactive'::text])));
CREATE VIEW dashboard.placements AS
 SELECT p.node,
    w.namespace,
    w.name AS workload,
    w.uid,
    w.queue,
    w.cluster_queue,
    w.priority,
    p.variant,
    v.state,
    p.pod_set,
    p.pods,
    p.flavors,
    ( SELECT COALESCE(jsonb_object_agg(json_each_text.key, public.natural_amount(json_each_text.key, (json_each_text.value)::double precision)), '{}'::jsonb) AS "coalesce"
           FROM json_each_text(p.usage) json_each_text(key, value)
          WHERE (json_each_text.key <> 'pods'::text)) AS amounts,
    v.reserved_at,
        CASE
            WHEN (v.state = 'Admitted'::text) THEN (((w.run -> 'ailing'::text) -> p.node) ->> 'reason'::text)
            ELSE NULL::text
        END AS failing,
    (w.terms ->> 'system_workload'::text) AS system_workload
   FROM ((public.placements p
     JOIN public.workloads w ON ((w.id = p.workload_id)))
     JOIN public.variants v ON (((v.workload_id = p.workload_id) AND (v.name = p.variant))));
CREATE VIEW dashboard.pods AS
 SELECT w.namespace,
    w.name AS workload,
    w.uid,
    w.state AS workload_state,
    w.attempt,
    pod.rank,
    (places.place ->> 0) AS pod_set,
    ((places.place ->> 1) COLLATE "C") AS node,
    COALESCE((pod.ended ->> 'ending'::text),
        CASE
            WHEN (w.state <> ALL (ARRAY['Admitted'::text, 'Evicting'::text])) THEN 'Stopped'::text
            WHEN ((pods.pods -> 'started'::text) @> to_jsonb(pod.rank)) THEN 'Running'::text
            ELSE 'Starting'::text
        END) AS state,
    ((pod.ended ->> 'exit_code'::text))::integer AS exit_code,
    (pod.ended ->> 'message'::text) AS message
   FROM public.workloads w,
    LATERAL CAST(((w.run -> 'pods'::text))::jsonb AS jsonb) pods(pods),
    LATERAL jsonb_array_elements((pods.pods -> 'places'::text)) WITH ORDINALITY places(place, number),
    LATERAL ( SELECT ((places.number - 1))::integer AS int4,
            ((pods.pods -> 'ended'::text) -> ((places.number - 1))::text) AS "?column?") pod(rank, ended)
  WHERE ((w.attempt > 0) AND ((w.run)::text ~~ '%"pods"%'::text));
CREATE TABLE public.provisioned_machines (
    name text NOT NULL COLLATE pg_catalog."C",
    check_name text NOT NULL COLLATE pg_catalog."C",
    namespace text NOT NULL COLLATE pg_catalog."C",
    workload_id bigint NOT NULL,
    reservation bigint NOT NULL,
    pod_set text NOT NULL COLLATE pg_catalog."C",
    pod integer NOT NULL,
    body json NOT NULL,
    provisioner text NOT NULL COLLATE pg_catalog."C",
    creation text NOT NULL COLLATE pg_catalog."C",
    creation_ends_by timestamp with time zone NOT NULL
);
CREATE VIEW dashboard.provisioned_machines AS
 SELECT m.name AS machine,
    m.check_name AS admission_check,
    m.namespace,
    ((m.body -> 'workload'::text) ->> ('name'::text COLLATE "C")) AS workload,
    (((m.body -> 'workload'::text) ->> 'uid'::text))::uuid AS uid,
    m.reservation,
    m.pod_set,
    m.pod,
    (m.body ->> 'flavor'::text) AS flavor,
    m.creation,
    (EXISTS ( SELECT
           FROM public.variants v
          WHERE ((v.workload_id = m.workload_id) AND ((v.reservation + 0) = m.reservation)))) AS wanted
   FROM public.provisioned_machines m;
CREATE VIEW dashboard.queue_depth AS
 SELECT members.cluster_queue,
    members.namespace,
    members.queue,
    count(*) FILTER (WHERE (members.state = 'Pending'::text)) AS pending,
    count(*) FILTER (WHERE (members.state = 'QuotaReserved'::text)) AS reserved,
    count(*) FILTER (WHERE (members.state = 'Admitted'::text)) AS admitted,
    count(*) FILTER (WHERE (members.state = 'Evicting'::text)) AS evicting,
    count(*) FILTER (WHERE (members.state = 'Inactive'::text)) AS inactive,
    public.seconds_between(min(members.queued_at), statement_timestamp()) AS oldest_pending_seconds,
    count(*) FILTER (WHERE ((members.state = 'Pending'::text) AND (members.queued_at IS NULL))) AS deferred
   FROM ( SELECT (((objects.body -> 'spec'::text) ->> 'clusterQueue'::text) COLLATE "C") AS cluster_queue,
            objects.namespace,
            objects.name AS queue,
            NULL::text AS state,
            NULL::timestamp with time zone AS queued_at
           FROM public.objects
          WHERE ((objects.kind = 'LocalQueue'::text) AND (objects.body IS NOT NULL))
        UNION ALL
         SELECT w.cluster_queue,
            w.namespace,
            w.queue,
            w.state,
                CASE
                    WHEN ((w.state = 'Pending'::text) AND (NOT public.is_deferred(w.run, w.reason, w.due_at))) THEN COALESCE((public.rare_field(w.run, 'queued_at'::text))::timestamp with time zone, w.created_at)
                    ELSE NULL::timestamp with time zone
                END AS "case"
           FROM public.workloads w
          WHERE ((w.cluster_queue = ANY (ARRAY( SELECT cluster_queues.name
                   FROM public.cluster_queues))) AND (w.state = ANY (ARRAY['Pending'::text, 'QuotaReserved'::text, 'Admitted'::text, 'Evicting'::text, 'Inactive'::text])))) members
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
CREATE VIEW dashboard.queue_positions AS
 WITH past_use AS MATERIALIZED (
         SELECT local_queue_usage.namespace,
            local_queue_usage.queue,
            local_queue_usage.weighted_usage
           FROM dashboard.local_queue_usage
        )
 SELECT w.cluster_queue,
    row_number() OVER (PARTITION BY w.cluster_queue ORDER BY past_use.weighted_usage, v.priority DESC, v.queue_number) AS "position",
    w.namespace,
    w.name,
    w.queue,
    w.state,
    w.priority,
    v.priority AS aged_priority
   FROM ((( SELECT variants.cluster_queue,
            variants.workload_id,
            max(variants.priority) AS priority,
            min(variants.queue_number) AS queue_number
           FROM public.variants
          WHERE (variants.shape IS NOT NULL)
          GROUP BY variants.cluster_queue, variants.workload_id) v
     JOIN public.workloads w ON (((w.cluster_queue = v.cluster_queue) AND (w.id = v.workload_id))))
     LEFT JOIN past_use USING (namespace, queue))
  WHERE (w.state = ANY (ARRAY['Pending'::text, 'QuotaReserved'::text, 'Admitted'::text]));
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
CREATE VIEW public.race_results AS
 SELECT every.ended_at,
    every.cluster_queue,
    COALESCE(every.flavor, every.variant) AS flavor,
        CASE
            WHEN (every.admitted_at IS NOT NULL) THEN GREATEST((0)::double precision, public.seconds_between(every.reserved_at, every.admitted_at))
            ELSE NULL::double precision
        END AS to_ready,
    ((every.admitted_at IS NULL) AND (every.reason = 'LostRace'::text)) AS has_lost,
    (every.reason = 'Migrated'::text) AS has_migrated
   FROM ( SELECT ended_holdings.ended_at,
            ended_holdings.cluster_queue,
            ended_holdings.flavor,
            ended_holdings.variant,
            ended_holdings.reserved_at,
            ended_holdings.admitted_at,
            ended_holdings.reason
           FROM public.ended_holdings
        UNION ALL
         SELECT 'infinity'::timestamp with time zone,
            live_holdings.cluster_queue,
            live_holdings.flavor,
            live_holdings.variant,
            live_holdings.reserved_at,
            live_holdings.admitted_at,
            live_holdings.reason
           FROM public.live_holdings) every
  WHERE (((every.flavor IS NOT NULL) OR (every.variant <> 'default'::text)) AND (every.reason IS DISTINCT FROM 'PodsReclaimed'::text));
CREATE TABLE public.race_sums (
    until timestamp with time zone NOT NULL,
    cluster_queue text NOT NULL COLLATE pg_catalog."C",
    flavor text NOT NULL COLLATE pg_catalog."C",
    entered bigint NOT NULL,
    won bigint NOT NULL,
    lost bigint NOT NULL,
    migrations bigint NOT NULL,
    to_ready double precision[],
    loser_quota_seconds jsonb
);
CREATE VIEW dashboard.races AS
 WITH summed AS MATERIALIZED (
         SELECT COALESCE(max(summed_periods.until), '1970-01-01 00:00:00+00'::timestamp with time zone) AS until,
            'infinity'::timestamp with time zone AS never
           FROM public.summed_periods
          WHERE (summed_periods.until <= COALESCE(( SELECT min(late_holdings.ended_at) AS min
                   FROM public.late_holdings), 'infinity'::timestamp with time zone))
        ), parts AS MATERIALIZED (
         SELECT race_sums.cluster_queue,
            race_sums.flavor,
            race_sums.entered,
            race_sums.won,
            race_sums.lost,
            race_sums.migrations,
            race_sums.to_ready,
            race_sums.loser_quota_seconds
           FROM public.race_sums
          WHERE (race_sums.until <= ( SELECT summed.until
                   FROM summed))
        UNION ALL
         SELECT race_results.cluster_queue,
            race_results.flavor,
            count(*) AS count,
            count(race_results.to_ready) AS count,
            count(*) FILTER (WHERE race_results.has_lost) AS count,
            count(*) FILTER (WHERE race_results.has_migrated) AS count,
            array_agg(race_results.to_ready) FILTER (WHERE (race_results.to_ready IS NOT NULL)) AS array_agg,
            NULL::jsonb
           FROM public.race_results
          WHERE ((race_results.ended_at >= ( SELECT summed.until
                   FROM summed)) AND (race_results.ended_at <= ( SELECT summed.never
                   FROM summed)))
          GROUP BY race_results.cluster_queue, race_results.flavor
        )
 SELECT entries.cluster_queue,
    entries.flavor,
    entries.entered,
    entries.won,
    entries.lost,
    winners.mean_seconds_to_ready,
    winners.p95_seconds_to_ready,
    COALESCE(losses.quota_seconds, '{}'::jsonb) AS loser_quota_seconds,
    entries.migrations
   FROM ((( SELECT parts.cluster_queue,
            parts.flavor,
            (sum(parts.entered))::bigint AS entered,
            (sum(parts.won))::bigint AS won,
            (sum(parts.lost))::bigint AS lost,
            (sum(parts.migrations))::bigint AS migrations
           FROM parts
          GROUP BY parts.cluster_queue, parts.flavor) entries
     LEFT JOIN ( SELECT in_order.cluster_queue,
            in_order.flavor,
            avg(seconds.seconds) AS mean_seconds_to_ready,
            percentile_cont((0.95)::double precision) WITHIN GROUP (ORDER BY seconds.seconds) AS p95_seconds_to_ready
           FROM ( SELECT parts.cluster_queue,
                    parts.flavor,
                    parts.entered,
                    parts.won,
                    parts.lost,
                    parts.migrations,
                    parts.to_ready,
                    parts.loser_quota_seconds
                   FROM parts
                  ORDER BY parts.cluster_queue, parts.flavor) in_order,
            LATERAL unnest(in_order.to_ready) seconds(seconds)
          GROUP BY in_order.cluster_queue, in_order.flavor) winners USING (cluster_queue, flavor))
     LEFT JOIN ( SELECT sums.cluster_queue,
            sums.flavor,
            jsonb_object_agg(sums.resource, sums.total) AS quota_seconds
           FROM ( SELECT each.cluster_queue,
                    each.flavor,
                    each.resource,
                    sum(each.seconds) AS total
                   FROM ( SELECT parts.cluster_queue,
                            parts.flavor,
                            jsonb_each.key AS resource,
                            (jsonb_each.value)::double precision AS seconds
                           FROM parts,
                            LATERAL jsonb_each(parts.loser_quota_seconds) jsonb_each(key, value)
                        UNION ALL
                         SELECT race_losses.cluster_queue,
                            race_losses.flavor,
                            race_losses.resource,
                            race_losses.quota_seconds
                           FROM dashboard.race_losses
                          WHERE ((race_losses."time" >= ( SELECT summed.until
                                   FROM summed)) AND (race_losses."time" <= ( SELECT summed.never
                                   FROM summed)))) each
                  GROUP BY each.cluster_queue, each.flavor, each.resource) sums
          GROUP BY sums.cluster_queue, sums.flavor) losses USING (cluster_queue, flavor));
CREATE TABLE public.rollouts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    rollout json NOT NULL,
    status json,
    awaited_nodes text[] NOT NULL,
    due_at timestamp with time zone
)
WITH (fillfactor='50', vacuum_truncate='false');
CREATE VIEW dashboard.rollouts AS
 SELECT rollouts.namespace,
    rollouts.name AS system_workload,
    each.state,
    each.message,
    each.version,
    each."stableVersion" AS stable_version,
    each."revertedFrom" AS reverted_from,
    each."desiredTotal" AS desired_total,
    each.updated,
    each.healthy,
    each.outdated,
    each."desiredCanaries" AS desired_canaries,
    each.canaries,
    each."healthyCanaries" AS healthy_canaries,
    each."full" AS full_nodes,
    each."startedAt" AS started_at,
    each."promotedAt" AS promoted_at,
    each."deadlineAt" AS deadline_at,
    each."finishedAt" AS finished_at,
    ((rollouts.rollout ->> 'reverted_to'::text))::integer AS reverted_to,
        CASE
            WHEN ((rollouts.rollout ->> 'applied'::text) IS NULL) THEN NULL::text
            WHEN ((rollouts.rollout ->> 'undone'::text))::boolean THEN 'Undo'::text
            ELSE 'AutoRevert'::text
        END AS reverted_by
   FROM public.rollouts,
    LATERAL json_to_record(rollouts.status) each(state text, message text, version integer, "stableVersion" integer, "revertedFrom" integer, "desiredTotal" integer, updated integer, healthy integer, outdated integer, "desiredCanaries" integer, canaries integer, "healthyCanaries" integer, "full" integer, "startedAt" timestamp with time zone, "promotedAt" timestamp with time zone, "deadlineAt" timestamp with time zone, "finishedAt" timestamp with time zone)
  WHERE (rollouts.status IS NOT NULL);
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
    parts_of.amount,
    ended_holdings.owner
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
    parts_of.amount,
    live_holdings.owner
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
    holding_parts.labels,
    holding_parts.owner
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
CREATE TABLE public.workers (
    name text NOT NULL COLLATE pg_catalog."C",
    queues text[] NOT NULL,
    version text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE VIEW dashboard.workers AS
 SELECT workers.name AS worker,
    (workers.seen_at >= (statement_timestamp() - '00:00:15'::interval)) AS alive,
    workers.seen_at,
    workers.started_at,
    workers.queues,
    workers.version
   FROM public.workers;
CREATE VIEW dashboard.workload_checks AS
 SELECT w.namespace,
    w.name AS workload,
    w.uid,
    w.cluster_queue,
    v.name AS variant,
    v.reservation,
    v.reserved_at,
    (json_each.key COLLATE "C") AS admission_check,
    COALESCE((json_each.value ->> 'state'::text), 'Pending'::text) AS state,
    (json_each.value ->> 'message'::text) AS message,
    ((json_each.value ->> 'deadline'::text))::timestamp with time zone AS deadline_at
   FROM (public.variants v
     JOIN public.workloads w ON ((w.id = v.workload_id))),
    LATERAL json_each(v.checks) json_each(key, value)
  WHERE (v.reservation IS NOT NULL);
CREATE VIEW dashboard.workload_requests AS
 SELECT alike.namespace,
    unnest(alike.names) AS name,
    alike.state,
    requests_of.resource,
    requests_of.amount
   FROM ( SELECT workloads.namespace,
            workloads.state,
            (workloads.pod_sets)::text AS pod_sets,
            array_agg(workloads.name) AS names
           FROM public.workloads
          WHERE ((workloads.cluster_queue = ANY (ARRAY( SELECT cluster_queues.name
                   FROM public.cluster_queues))) AND (workloads.state = ANY (ARRAY['Pending'::text, 'QuotaReserved'::text, 'Admitted'::text, 'Evicting'::text, 'Inactive'::text])))
          GROUP BY workloads.namespace, workloads.state, (workloads.pod_sets)::text) alike,
    LATERAL public.requests_of((alike.pod_sets)::json) requests_of(resource, amount)
UNION ALL
 SELECT workloads.namespace,
    workloads.name,
    workloads.state,
    requests_of.resource,
    requests_of.amount
   FROM public.workloads,
    LATERAL public.requests_of(workloads.pod_sets) requests_of(resource, amount)
  WHERE (workloads.state = 'Finished'::text);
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
    GREATEST((0)::double precision, public.seconds_between(
        CASE
            WHEN (w.attempt > 0) THEN COALESCE((public.rare_field(w.run, 'first_queued_at'::text))::timestamp with time zone, w.created_at)
            ELSE joined.queued_at
        END, COALESCE(first.first_admitted_at, w.finished_at, statement_timestamp()))) AS wait_seconds,
    w.attempt AS attempts,
    w.evictions,
    s.labels,
        CASE
            WHEN (w.state = 'Finished'::text) THEN w.priority
            ELSE ( SELECT GREATEST(w.priority, max(v.priority)) AS "greatest"
               FROM public.variants v
              WHERE (v.workload_id = w.id))
        END AS aged_priority,
        CASE
            WHEN (w.state = 'Admitted'::text) THEN ( SELECT until.until
               FROM CAST(((w.run ->> 'protected_until'::text))::timestamp with time zone AS timestamp with time zone) until(until)
              WHERE (until.until > statement_timestamp()))
            ELSE NULL::timestamp with time zone
        END AS protected_until,
        CASE
            WHEN (w.state = ANY (ARRAY['Admitted'::text, 'Evicting'::text])) THEN ( SELECT max(variants.ends_by) AS max
               FROM public.variants
              WHERE (variants.workload_id = w.id))
            ELSE NULL::timestamp with time zone
        END AS frees_quota_by,
        CASE
            WHEN (w.state = ANY (ARRAY['Admitted'::text, 'Evicting'::text])) THEN ( SELECT max(variants.checkpointed_at) AS max
               FROM public.variants
              WHERE (variants.workload_id = w.id))
            ELSE NULL::timestamp with time zone
        END AS checkpointed_at,
    a.name AS array_name,
    w.array_index,
    COALESCE((public.rare_field(w.terms, 'retries'::text))::integer, 0) AS retries,
    COALESCE((public.rare_field(w.run, 'failures'::text))::integer, 0) AS failures,
    ((w.state <> 'Finished'::text) AND (public.rare_field(w.run, 'awaits_dependencies'::text) IS NOT NULL)) AS awaits_dependencies,
        CASE
            WHEN (w.state <> 'Finished'::text) THEN (public.rare_field(w.run, 'not_before'::text))::timestamp with time zone
            ELSE NULL::timestamp with time zone
        END AS not_before,
    joined.queued_at,
    w.owner,
    (public.rare_field(w.run, 'exit_code'::text))::integer AS exit_code,
    w.message,
    (public.rare_field(w.terms, 'maximum_execution_time_seconds'::text))::bigint AS time_limit_seconds
   FROM ((public.workloads w
     LEFT JOIN public.submissions s ON ((s.workload_id = w.id)))
     LEFT JOIN public.arrays a ON ((a.id = w.array_id))),
    LATERAL ( SELECT
                CASE
                    WHEN (w.attempt > 1) THEN ((w.run ->> 'first_admitted_at'::text))::timestamp with time zone
                    ELSE w.admitted_at
                END AS admitted_at) first(first_admitted_at),
    LATERAL ( SELECT
                CASE
                    WHEN ((public.rare_field(w.run, 'not_before'::text) IS NULL) AND (NOT public.is_deferred(w.run, w.reason, w.due_at))) THEN COALESCE((public.rare_field(w.run, 'queued_at'::text))::timestamp with time zone, w.created_at)
                    ELSE NULL::timestamp with time zone
                END AS "case") joined(queued_at);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.catalog (
    revision bigint NOT NULL
);
CREATE TABLE public.contact (
    reachable_at timestamp with time zone,
    outage_since timestamp with time zone,
    outage_until timestamp with time zone
);
CREATE TABLE public.feed (
    head bigint NOT NULL,
    trimmed bigint NOT NULL
);
CREATE TABLE public.follow_ups (
    id bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    rank integer NOT NULL,
    action text NOT NULL COLLATE pg_catalog."C",
    workload_id bigint NOT NULL,
    array_id bigint,
    array_index integer,
    outcome text COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    edit integer
);
ALTER TABLE public.follow_ups ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.follow_ups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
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
    expires_at timestamp with time zone NOT NULL,
    alive_at timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE TABLE public.measurement_changes (
    id bigint NOT NULL,
    workload_ids bigint[] NOT NULL
);
ALTER TABLE public.measurement_changes ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.measurement_changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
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
CREATE TABLE public.node_usage (
    node text NOT NULL COLLATE pg_catalog."C",
    usage json NOT NULL
)
WITH (fillfactor='50', vacuum_truncate='false');
CREATE SEQUENCE public.numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.pod_logs (
    workload_id bigint NOT NULL,
    attempt integer NOT NULL,
    rank integer NOT NULL,
    end_offset bigint NOT NULL,
    data bytea NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    written_at timestamp with time zone NOT NULL
);
CREATE TABLE public.posts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    pod_set text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    workload_id bigint,
    leaving_id bigint,
    place bigint,
    canary boolean NOT NULL,
    replacing boolean NOT NULL,
    proven boolean NOT NULL,
    failures integer NOT NULL,
    started_at timestamp with time zone,
    restart_at timestamp with time zone,
    ended_id bigint,
    on_agent boolean DEFAULT false NOT NULL
);
CREATE TABLE public.removed_gated_workloads (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    removed_at timestamp with time zone NOT NULL
);
CREATE TABLE public.repairs (
    ran_at timestamp with time zone,
    report json
);
CREATE TABLE public.rollout_wakeups (
    id bigint NOT NULL,
    domain text NOT NULL COLLATE pg_catalog."C",
    origin bigint,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
CREATE TABLE public.sampling (
    sampled_at timestamp with time zone NOT NULL,
    thinned_until timestamp with time zone NOT NULL,
    saw bigint[]
);
ALTER TABLE public.settlements ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.settlements_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
    expires_at timestamp with time zone,
    checks text[],
    flavors text[]
);
CREATE TABLE public.vacancies (
    id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    load json NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
ALTER TABLE public.vacancies ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.vacancies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE public.wakeups ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.wakeups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.accounts (budget, period_start, spent, held) VALUES
	('hours', '1970-01-01 00:00:00+00', '{}', '{"clock/cpu":600000000000000}');
INSERT INTO public.agents (node, id, token, seen_at, silent) VALUES
	('lab-1', 'k3f9x2', NULL, '2025-06-01 00:00:30+00', false);
INSERT INTO public.alembic_version (version_num) VALUES
	('0036');
INSERT INTO public.arrays (id, namespace, name, owner, cluster_queue, size, template, document, labels, outcome, deleting, created_at, finished_at, edits, kept_elements) VALUES
	(520, 'default', 'sweep', 'admin', 'move', 3, '{"id":520,"uid":"ba1b105f-fb5a-4969-a76e-283b2528647d","namespace":"default","name":"sweep","owner":"admin","queue":"move","cluster_queue":"move","priority":0,"pod_sets":[{"name":"main","count":1,"requests":{"cpu":1000}}],"terms":{"retries":2,"max_parallel":1},"active":false,"state":"Inactive","reason":"Submitted","message":null,"outcome":null,"attempt":0,"evictions":0,"pinned_variant":null,"pinned_flavor":null,"run":{"revision":4},"starting":false,"strikes":0,"strike_epoch":null,"layout":3094461458949445655,"created_at":"2025-06-01T00:00:30Z","admitted_at":null,"finished_at":null,"due_at":null,"version":1,"array_id":520,"array_index":null,"has_dependants":false,"variants":[]}', '{"queue":"move","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"retries":2,"array":{"indexes":"0-2","maxParallel":1},"priority":0}', '{}', NULL, false, '2025-06-01 00:00:30+00', NULL, NULL, NULL);
INSERT INTO public.bridges (name, seen_at) VALUES
	('east', '2025-06-01 00:00:30+00');
INSERT INTO public.catalog (revision) VALUES
	(5);
INSERT INTO public.cluster_queues (name, domain, usage, layout, booking, past_use, preemptors, budget_claims) VALUES
	('timed', 'queue/timed', '{"clock/cpu": 2000}', -5633077741481994643, '{"at": "2034-12-03T05:20:10Z", "demand": {"clock/cpu": 2000}, "variant": "default", "workload_id": 208, "queue_number": null}', '{"default/timed": {"at": "2025-06-01T00:00:30Z", "held": {"clock/cpu": 2000}, "average": {"cpu": 0.0007333545948410182}}}', '[]', '[]'),
	('move', 'queue/move', '{"best/cpu": 1000, "worst/cpu": 1000}', 3094461458949445655, NULL, '{}', '[]', '[]'),
	('fleet', 'nodes', '{"metal/cpu": 800}', -8342692344162406131, NULL, '{}', '[]', '[]'),
	('hold', 'queue/hold', '{"fast/cpu": 1000, "slow/cpu": 2000}', -8013935807189469310, NULL, '{}', '[]', '[]'),
	('hooked', 'queue/hooked', '{"cloud/cpu": 1000}', -8342692344162406131, NULL, '{}', '[]', '[]'),
	('lab', 'nodes/queue/lab', '{"bench/cpu": 1000}', -8342692344162406131, NULL, '{}', '[]', '[]'),
	('rented', 'nodes', '{"rental/cpu": 1000}', -8342692344162406131, NULL, '{}', '[]', '[]'),
	('team', 'cohort/org', '{"std/cpu": 4000}', -8342692344162406131, NULL, '{}', '[{"demand": {"std/cpu": 3000}, "awaited": [[196, 213]], "variant": "default", "assignment": {"main": {"count": 1, "flavors": {"cpu": "std"}}}, "workload_id": 435}]', '[]');
INSERT INTO public.cohort_samples ("time", cohort, pairs, effective_total, used) VALUES
	('2025-06-01 00:00:45+00', 'org', '{std/cpu,std/memory}', '{5,8589934592}', '{4,0}');
INSERT INTO public.contact (reachable_at, outage_since, outage_until) VALUES
	(NULL, NULL, NULL);
INSERT INTO public.daily_measurements (day, namespace, owner, queue, cluster_queue, cpu_asked_hours, cpu_used_hours, memory_asked_hours, memory_used_hours, gpu_asked_hours, gpu_used_hours, gpu_unknown_hours) VALUES
	('2025-06-01', 'lab', 'admin', 'lab', 'lab', 0.002777777777777778, 0.0011111111111111111, 0, 1388.888888888889, NULL, NULL, NULL);
INSERT INTO public.dependencies (dependant_id, number, target_id, target_index, name, wanted, ended_as, array_id) VALUES
	(524, 0, 520, -1, 'sweep', 'Any', NULL, NULL);
INSERT INTO public.domains (name, epoch, failures, error, retry_at) VALUES
	('queue/lab', 68, 0, NULL, NULL),
	('cohort/org', 525, 0, NULL, NULL),
	('nodes/queue/lab', 557, 0, NULL, NULL),
	('queue/hold', 573, 0, NULL, NULL),
	('queue/hooked', 589, 0, NULL, NULL),
	('queue/timed', 621, 0, NULL, NULL),
	('queue/move', 605, 0, NULL, NULL),
	('nodes', 541, 0, NULL, NULL),
	('nodes/unused', 0, 0, NULL, NULL);
INSERT INTO public.element_outcomes (array_id, array_index, outcome) VALUES
	(520, 0, 'Succeeded');
INSERT INTO public.events ("position", namespace, uid, "time", body) VALUES
	(1, 'default', 'c3de3f7f-6acf-4197-a9b3-ab0d1215a590', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"succeeded","uid":"c3de3f7f-6acf-4197-a9b3-ab0d1215a590","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(2, 'default', '16c488f4-1cb3-4c19-8021-acf349855c4d', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"failed","uid":"16c488f4-1cb3-4c19-8021-acf349855c4d","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(3, 'default', 'ef22fbbd-ee73-44da-ae13-bc65d78e2ac5', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"deleted","uid":"ef22fbbd-ee73-44da-ae13-bc65d78e2ac5","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(4, 'default', 'c3de3f7f-6acf-4197-a9b3-ab0d1215a590', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"succeeded","uid":"c3de3f7f-6acf-4197-a9b3-ab0d1215a590","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":5,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(5, 'default', '16c488f4-1cb3-4c19-8021-acf349855c4d', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"failed","uid":"16c488f4-1cb3-4c19-8021-acf349855c4d","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":6,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(6, 'default', 'ef22fbbd-ee73-44da-ae13-bc65d78e2ac5', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"deleted","uid":"ef22fbbd-ee73-44da-ae13-bc65d78e2ac5","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":7,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(7, 'default', '1a4206c8-a573-452d-8b6d-5bf77e90774f', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-a-1a4206c8","uid":"1a4206c8-a573-452d-8b6d-5bf77e90774f","clusterQueue":"fleet","attempt":0,"reason":"Submitted"}'),
	(8, 'default', 'fed692f6-72b0-4c6d-af8e-fbd3896e7032', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-b-fed692f6","uid":"fed692f6-72b0-4c6d-af8e-fbd3896e7032","clusterQueue":"fleet","attempt":0,"reason":"Submitted"}'),
	(9, 'default', '138b7602-168f-4e7d-8ed3-b6fee30bcc1b', '2025-06-01 00:00:00+00', '{"type":"Submitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-c-138b7602","uid":"138b7602-168f-4e7d-8ed3-b6fee30bcc1b","clusterQueue":"fleet","attempt":0,"reason":"Submitted"}'),
	(10, 'default', '1a4206c8-a573-452d-8b6d-5bf77e90774f', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-a-1a4206c8","uid":"1a4206c8-a573-452d-8b6d-5bf77e90774f","clusterQueue":"fleet","attempt":1,"reason":"Admitted","variant":"default","reservation":180,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"a":1}}},"waitSeconds":0.0}'),
	(11, 'default', 'fed692f6-72b0-4c6d-af8e-fbd3896e7032', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-b-fed692f6","uid":"fed692f6-72b0-4c6d-af8e-fbd3896e7032","clusterQueue":"fleet","attempt":1,"reason":"Admitted","variant":"default","reservation":181,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"b":1}}},"waitSeconds":0.0}'),
	(12, 'default', '138b7602-168f-4e7d-8ed3-b6fee30bcc1b', '2025-06-01 00:00:00+00', '{"type":"Admitted","time":"2025-06-01T00:00:00Z","namespace":"default","name":"agent-main-c-138b7602","uid":"138b7602-168f-4e7d-8ed3-b6fee30bcc1b","clusterQueue":"fleet","attempt":1,"reason":"Admitted","variant":"default","reservation":182,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"c":1}}},"waitSeconds":0.0}'),
	(13, 'default', 'c3de3f7f-6acf-4197-a9b3-ab0d1215a590', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"succeeded","uid":"c3de3f7f-6acf-4197-a9b3-ab0d1215a590","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":5,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Succeeded"}'),
	(14, 'default', '16c488f4-1cb3-4c19-8021-acf349855c4d', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"failed","uid":"16c488f4-1cb3-4c19-8021-acf349855c4d","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":6,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Failed"}'),
	(15, 'default', 'ef22fbbd-ee73-44da-ae13-bc65d78e2ac5', '2025-06-01 00:00:10+00', '{"type":"Finished","time":"2025-06-01T00:00:10Z","namespace":"default","name":"deleted","uid":"ef22fbbd-ee73-44da-ae13-bc65d78e2ac5","clusterQueue":"team","attempt":1,"reason":"Finished","variant":"default","reservation":7,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"outcome":"Cancelled"}'),
	(16, 'default', 'ef22fbbd-ee73-44da-ae13-bc65d78e2ac5', '2025-06-01 00:00:10+00', '{"type":"Deleted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"deleted","uid":"ef22fbbd-ee73-44da-ae13-bc65d78e2ac5","clusterQueue":"team","attempt":1,"reason":"Deleted"}'),
	(17, 'default', '6d7b8d56-a811-4b8c-a905-7ec078ad7125', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"evicting","uid":"6d7b8d56-a811-4b8c-a905-7ec078ad7125","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(18, 'default', '41204c12-dee1-45d1-a74b-b5afff443efc', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"leased","uid":"41204c12-dee1-45d1-a74b-b5afff443efc","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(19, 'default', 'c01a64a7-64e9-407d-a802-b40083ff5073', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"inactive","uid":"c01a64a7-64e9-407d-a802-b40083ff5073","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(20, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(21, 'default', '05b521bf-7da6-4c11-be09-3fb1ba914441', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"05b521bf-7da6-4c11-be09-3fb1ba914441","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(22, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"Submitted"}'),
	(23, 'default', '258a9d27-c291-477c-8d32-5a2960860757', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"ahead","uid":"258a9d27-c291-477c-8d32-5a2960860757","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(24, 'default', 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"migrated","uid":"b12f4756-1f89-4a81-962d-f3ef32dcfc94","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(25, 'default', '34efcdad-da69-408d-a014-76ee0f9e9b4a', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"placed","uid":"34efcdad-da69-408d-a014-76ee0f9e9b4a","clusterQueue":"fleet","attempt":0,"reason":"Submitted"}'),
	(26, 'default', '5edab0d9-7525-440f-bd75-f4b2d4def831', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"avoiding","uid":"5edab0d9-7525-440f-bd75-f4b2d4def831","clusterQueue":"fleet","attempt":0,"reason":"Submitted"}'),
	(27, 'default', 'b9563166-596a-439e-8dd5-1dc8d5b307bf', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"charged","uid":"b9563166-596a-439e-8dd5-1dc8d5b307bf","clusterQueue":"timed","attempt":0,"reason":"Submitted"}'),
	(28, 'default', '15f93d2e-3c54-464d-a490-f062afb473a3', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"settling","uid":"15f93d2e-3c54-464d-a490-f062afb473a3","clusterQueue":"timed","attempt":0,"reason":"Submitted"}'),
	(29, 'default', 'ccf70a60-e205-45f4-9628-d12ef6e3df97', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"booked","uid":"ccf70a60-e205-45f4-9628-d12ef6e3df97","clusterQueue":"timed","attempt":0,"reason":"Submitted"}'),
	(30, 'default', '0ef4ddbc-74da-45e6-8438-c90ab6a83583', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"provisioning","uid":"0ef4ddbc-74da-45e6-8438-c90ab6a83583","clusterQueue":"hooked","attempt":0,"reason":"Submitted"}'),
	(31, 'default', '7b24fe4a-e848-4792-a1cf-7731141cf90f', '2025-06-01 00:00:10+00', '{"type":"Submitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"released","uid":"7b24fe4a-e848-4792-a1cf-7731141cf90f","clusterQueue":"hooked","attempt":0,"reason":"Submitted"}'),
	(32, 'default', '41204c12-dee1-45d1-a74b-b5afff443efc', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"leased","uid":"41204c12-dee1-45d1-a74b-b5afff443efc","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":212,"podSets":{"main":{"count":3,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(33, 'default', '6d7b8d56-a811-4b8c-a905-7ec078ad7125', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"evicting","uid":"6d7b8d56-a811-4b8c-a905-7ec078ad7125","clusterQueue":"team","attempt":1,"reason":"Admitted","variant":"default","reservation":213,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"waitSeconds":0.0}'),
	(34, 'default', '5edab0d9-7525-440f-bd75-f4b2d4def831', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"avoiding","uid":"5edab0d9-7525-440f-bd75-f4b2d4def831","clusterQueue":"fleet","attempt":1,"reason":"Admitted","variant":"default","reservation":227,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"c":1}}},"waitSeconds":0.0}'),
	(35, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":243,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(36, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":244,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(37, 'default', '05b521bf-7da6-4c11-be09-3fb1ba914441', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"05b521bf-7da6-4c11-be09-3fb1ba914441","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":245,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(38, 'default', '05b521bf-7da6-4c11-be09-3fb1ba914441', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"racing","uid":"05b521bf-7da6-4c11-be09-3fb1ba914441","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":246,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(39, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"fast","reservation":247,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(40, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"QuotaReserved","variant":"slow","reservation":248,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(41, 'default', '0ef4ddbc-74da-45e6-8438-c90ab6a83583', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"provisioning","uid":"0ef4ddbc-74da-45e6-8438-c90ab6a83583","clusterQueue":"hooked","attempt":0,"reason":"QuotaReserved","variant":"default","reservation":259,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(42, 'default', '7b24fe4a-e848-4792-a1cf-7731141cf90f', '2025-06-01 00:00:10+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:10Z","namespace":"default","name":"released","uid":"7b24fe4a-e848-4792-a1cf-7731141cf90f","clusterQueue":"hooked","attempt":0,"reason":"QuotaReserved","variant":"default","reservation":260,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(43, 'default', '258a9d27-c291-477c-8d32-5a2960860757', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"ahead","uid":"258a9d27-c291-477c-8d32-5a2960860757","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"best","reservation":275,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}},"waitSeconds":0.0}'),
	(44, 'default', 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"migrated","uid":"b12f4756-1f89-4a81-962d-f3ef32dcfc94","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"worst","reservation":276,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"waitSeconds":0.0}'),
	(45, 'default', 'b9563166-596a-439e-8dd5-1dc8d5b307bf', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"charged","uid":"b9563166-596a-439e-8dd5-1dc8d5b307bf","clusterQueue":"timed","attempt":1,"reason":"Admitted","variant":"default","reservation":291,"podSets":{"main":{"count":1,"flavors":{"cpu":"clock"}}},"waitSeconds":0.0}'),
	(46, 'default', '15f93d2e-3c54-464d-a490-f062afb473a3', '2025-06-01 00:00:10+00', '{"type":"Admitted","time":"2025-06-01T00:00:10Z","namespace":"default","name":"settling","uid":"15f93d2e-3c54-464d-a490-f062afb473a3","clusterQueue":"timed","attempt":1,"reason":"Admitted","variant":"default","reservation":292,"podSets":{"main":{"count":1,"flavors":{"cpu":"clock"}}},"waitSeconds":0.0}'),
	(47, 'default', '41204c12-dee1-45d1-a74b-b5afff443efc', '2025-06-01 00:00:20+00', '{"type":"Updated","time":"2025-06-01T00:00:20Z","namespace":"default","name":"leased","uid":"41204c12-dee1-45d1-a74b-b5afff443efc","clusterQueue":"team","attempt":1,"reason":"PodsReclaimed","message":"1 of main given back","variant":"default","reservation":212,"podSets":{"main":{"count":2,"flavors":{"cpu":"std"}}}}'),
	(48, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":0,"reason":"CheckReady","message":"it''s 100% \\ é\n","variant":"slow","reservation":244,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"check":"capacity"}'),
	(49, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:20+00', '{"type":"Admitted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":1,"reason":"Admitted","variant":"slow","reservation":244,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"waitSeconds":10.0}'),
	(50, 'default', '0ed14300-92b8-4328-9079-409c76575eee', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"pinned","uid":"0ed14300-92b8-4328-9079-409c76575eee","clusterQueue":"hold","attempt":1,"reason":"LostRace","message":"slow was admitted","variant":"fast","reservation":243,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(51, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"CheckRetry","variant":"fast","reservation":247,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}},"check":"capacity"}'),
	(52, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"CheckRetry","message":"check capacity answered Retry","variant":"fast","reservation":247,"podSets":{"main":{"count":1,"flavors":{"cpu":"fast"}}}}'),
	(53, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:20+00', '{"type":"CheckReported","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"CheckRejected","variant":"slow","reservation":248,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}},"check":"capacity"}'),
	(54, 'default', '9d1a27ed-bc07-4d20-be78-8102b38259f8', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"retrying","uid":"9d1a27ed-bc07-4d20-be78-8102b38259f8","clusterQueue":"hold","attempt":0,"reason":"CheckRejected","message":"check capacity answered Rejected","variant":"slow","reservation":248,"podSets":{"main":{"count":1,"flavors":{"cpu":"slow"}}}}'),
	(55, 'default', '258a9d27-c291-477c-8d32-5a2960860757', '2025-06-01 00:00:20+00', '{"type":"Finished","time":"2025-06-01T00:00:20Z","namespace":"default","name":"ahead","uid":"258a9d27-c291-477c-8d32-5a2960860757","clusterQueue":"move","attempt":1,"reason":"Finished","variant":"best","reservation":275,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}},"outcome":"Succeeded"}'),
	(56, 'default', '7b24fe4a-e848-4792-a1cf-7731141cf90f', '2025-06-01 00:00:20+00', '{"type":"QuotaReleased","time":"2025-06-01T00:00:20Z","namespace":"default","name":"released","uid":"7b24fe4a-e848-4792-a1cf-7731141cf90f","clusterQueue":"hooked","attempt":0,"reason":"Finished","variant":"default","reservation":260,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"}}}}'),
	(57, 'default', '7b24fe4a-e848-4792-a1cf-7731141cf90f', '2025-06-01 00:00:20+00', '{"type":"Finished","time":"2025-06-01T00:00:20Z","namespace":"default","name":"released","uid":"7b24fe4a-e848-4792-a1cf-7731141cf90f","clusterQueue":"hooked","attempt":0,"reason":"Finished","outcome":"Succeeded"}'),
	(58, 'default', 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', '2025-06-01 00:00:20+00', '{"type":"Evicted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"migrated","uid":"b12f4756-1f89-4a81-962d-f3ef32dcfc94","clusterQueue":"move","attempt":1,"reason":"Migrated","message":"moving to best","variant":"worst","reservation":276,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}}}'),
	(59, 'default', 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', '2025-06-01 00:00:20+00', '{"type":"Admitted","time":"2025-06-01T00:00:20Z","namespace":"default","name":"migrated","uid":"b12f4756-1f89-4a81-962d-f3ef32dcfc94","clusterQueue":"move","attempt":2,"reason":"Admitted","variant":"best","reservation":420,"podSets":{"main":{"count":1,"flavors":{"cpu":"best"}}}}'),
	(60, 'default', '83842d1a-dbd5-42da-9a75-787dabd46990', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"preemptor","uid":"83842d1a-dbd5-42da-9a75-787dabd46990","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(61, 'default', 'f4a78509-cefe-4048-8f11-f5e73f8bd2c5', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"parked","uid":"f4a78509-cefe-4048-8f11-f5e73f8bd2c5","clusterQueue":"team","attempt":0,"reason":"Submitted"}'),
	(62, 'lab', 'a167d0ca-f638-4a76-8508-81f612c044a6', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"crashed","uid":"a167d0ca-f638-4a76-8508-81f612c044a6","clusterQueue":"lab","attempt":0,"reason":"Submitted"}'),
	(63, 'lab', '02e5b92e-61fa-4084-a9a1-4f1c5895b012', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"training","uid":"02e5b92e-61fa-4084-a9a1-4f1c5895b012","clusterQueue":"lab","attempt":0,"reason":"Submitted"}'),
	(64, 'default', '6d7b8d56-a811-4b8c-a905-7ec078ad7125', '2025-06-01 00:00:30+00', '{"type":"Evicting","time":"2025-06-01T00:00:30Z","namespace":"default","name":"evicting","uid":"6d7b8d56-a811-4b8c-a905-7ec078ad7125","clusterQueue":"team","attempt":1,"reason":"InClusterQueue","message":"preempted by workload default/preemptor","variant":"default","reservation":213,"podSets":{"main":{"count":1,"flavors":{"cpu":"std"}}},"preemptor":{"namespace":"default","name":"preemptor","uid":"83842d1a-dbd5-42da-9a75-787dabd46990"}}'),
	(65, 'default', 'fed692f6-72b0-4c6d-af8e-fbd3896e7032', '2025-06-01 00:00:30+00', '{"type":"NodeFailing","time":"2025-06-01T00:00:30Z","namespace":"default","name":"agent-main-b-fed692f6","uid":"fed692f6-72b0-4c6d-af8e-fbd3896e7032","clusterQueue":"fleet","attempt":1,"reason":"NodeNotReady","variant":"default","reservation":181,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"b":1}}},"node":"b"}'),
	(66, 'lab', 'a167d0ca-f638-4a76-8508-81f612c044a6', '2025-06-01 00:00:30+00', '{"type":"Admitted","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"crashed","uid":"a167d0ca-f638-4a76-8508-81f612c044a6","clusterQueue":"lab","attempt":1,"reason":"Admitted","variant":"default","reservation":472,"podSets":{"main":{"count":1,"flavors":{"cpu":"bench"},"nodes":{"lab-1":1}}},"waitSeconds":0.0}'),
	(67, 'lab', '02e5b92e-61fa-4084-a9a1-4f1c5895b012', '2025-06-01 00:00:30+00', '{"type":"Admitted","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"training","uid":"02e5b92e-61fa-4084-a9a1-4f1c5895b012","clusterQueue":"lab","attempt":1,"reason":"Admitted","variant":"default","reservation":473,"podSets":{"main":{"count":1,"flavors":{"cpu":"bench"},"nodes":{"lab-1":1}}},"waitSeconds":0.0}'),
	(68, 'lab', 'a167d0ca-f638-4a76-8508-81f612c044a6', '2025-06-01 00:00:30+00', '{"type":"Finished","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"crashed","uid":"a167d0ca-f638-4a76-8508-81f612c044a6","clusterQueue":"lab","attempt":1,"reason":"Finished","message":"the command exited with 3 on node lab-1","variant":"default","reservation":472,"podSets":{"main":{"count":1,"flavors":{"cpu":"bench"},"nodes":{"lab-1":1}}},"outcome":"Failed","exitCode":3,"actor":"admin"}'),
	(69, 'lab', '02e5b92e-61fa-4084-a9a1-4f1c5895b012', '2025-06-01 00:00:30+00', '{"type":"Ready","time":"2025-06-01T00:00:30Z","namespace":"lab","name":"training","uid":"02e5b92e-61fa-4084-a9a1-4f1c5895b012","clusterQueue":"lab","attempt":1,"reason":"Ready","variant":"default","reservation":473,"podSets":{"main":{"count":1,"flavors":{"cpu":"bench"},"nodes":{"lab-1":1}}},"actor":"admin"}'),
	(70, 'default', 'e053fe72-ab96-4142-af13-0545d5acc354', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"booting","uid":"e053fe72-ab96-4142-af13-0545d5acc354","clusterQueue":"rented","attempt":0,"reason":"Submitted"}'),
	(71, 'default', 'e053fe72-ab96-4142-af13-0545d5acc354', '2025-06-01 00:00:30+00', '{"type":"QuotaReserved","time":"2025-06-01T00:00:30Z","namespace":"default","name":"booting","uid":"e053fe72-ab96-4142-af13-0545d5acc354","clusterQueue":"rented","attempt":0,"reason":"QuotaReserved","variant":"default","reservation":488,"podSets":{"main":{"count":1,"flavors":{"cpu":"rental"}}}}'),
	(72, 'default', 'de06a8b2-6ad8-43d6-b2d5-89bd00c5f70d', '2025-06-01 00:00:30+00', '{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"summary","uid":"de06a8b2-6ad8-43d6-b2d5-89bd00c5f70d","clusterQueue":"move","attempt":0,"reason":"Submitted"}');
INSERT INTO public.explained_queues (cluster_queue, version, is_lasting, is_complete, checked_at, due_at, reason, message) VALUES
	('fleet', '855 4 3', true, true, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, NULL),
	('team', '852 4', false, true, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, NULL),
	('timed', '865 4', false, true, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, NULL);
INSERT INTO public.feed (head, trimmed) VALUES
	(72, 0);
INSERT INTO public.follow_ups (id, namespace, rank, action, workload_id, array_id, array_index, outcome, actor, edit) VALUES
	(1, 'default', 0, 'Ended', 521, 520, 0, 'Succeeded', NULL, NULL);
INSERT INTO public.hook_calls (id, reservation, check_name, body, attempts, due_at, in_flight, error, created_at) VALUES
	(3, 260, 'machine', '{"action":"release","check":"machine","namespace":"default","name":"released","uid":"7b24fe4a-e848-4792-a1cf-7731141cf90f","clusterQueue":"hooked","variant":"default","flavor":null,"reservation":260,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"},"requests":{"cpu":"1"}}},"reason":"Finished"}', 1, '2025-06-01 00:00:43+00', true, NULL, '2025-06-01 00:00:00+00'),
	(1, 259, 'machine', '{"action":"provision","check":"machine","namespace":"default","name":"provisioning","uid":"0ef4ddbc-74da-45e6-8438-c90ab6a83583","clusterQueue":"hooked","variant":"default","flavor":null,"reservation":259,"podSets":{"main":{"count":1,"flavors":{"cpu":"cloud"},"requests":{"cpu":"1"}}}}', 1, '2025-06-01 00:00:30.894441+00', false, 'answered 500', '2025-06-01 00:00:00+00');
INSERT INTO public.late_holdings (ended_at) VALUES
	('2025-06-01 00:00:00+00');
INSERT INTO public.leases (workload_id, attempt, expires_at, alive_at) VALUES
	(197, 1, '2025-06-01 00:01:20+00', '2025-06-01 00:00:20+00');
INSERT INTO public.measurement_changes (id, workload_ids) VALUES
	(2, '{438}');
INSERT INTO public.new_events (id, lines) VALUES
	(42, 'default	8be30ac5-a245-46ad-9356-3493b7c88da8	2025-06-01T00:00:45+00:00	{"type":"Submitted","time":"2025-06-01T00:00:45Z","namespace":"default","name":"finishing","uid":"8be30ac5-a245-46ad-9356-3493b7c88da8","clusterQueue":"move","attempt":0,"reason":"Submitted"}'),
	(43, 'default	8be30ac5-a245-46ad-9356-3493b7c88da8	2025-06-01T00:00:45+00:00	{"type":"Admitted","time":"2025-06-01T00:00:45Z","namespace":"default","name":"finishing","uid":"8be30ac5-a245-46ad-9356-3493b7c88da8","clusterQueue":"move","attempt":1,"reason":"Admitted","variant":"worst","reservation":638,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"waitSeconds":0.0}'),
	(44, 'default	8be30ac5-a245-46ad-9356-3493b7c88da8	2025-06-01T00:00:50+00:00	{"type":"Finished","time":"2025-06-01T00:00:50Z","namespace":"default","name":"finishing","uid":"8be30ac5-a245-46ad-9356-3493b7c88da8","clusterQueue":"move","attempt":1,"reason":"Finished","variant":"worst","reservation":638,"podSets":{"main":{"count":1,"flavors":{"cpu":"worst"}}},"outcome":"Succeeded"}'),
	(45, 'default	5edab0d9-7525-440f-bd75-f4b2d4def831	2025-06-01T00:00:50+00:00	{"type":"Finished","time":"2025-06-01T00:00:50Z","namespace":"default","name":"avoiding","uid":"5edab0d9-7525-440f-bd75-f4b2d4def831","clusterQueue":"fleet","attempt":1,"reason":"Finished","variant":"default","reservation":227,"podSets":{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"c":1}}},"outcome":"Succeeded"}'),
	(46, 'default	15f93d2e-3c54-464d-a490-f062afb473a3	2025-06-01T00:00:50+00:00	{"type":"Finished","time":"2025-06-01T00:00:50Z","namespace":"default","name":"settling","uid":"15f93d2e-3c54-464d-a490-f062afb473a3","clusterQueue":"timed","attempt":1,"reason":"Finished","variant":"default","reservation":292,"podSets":{"main":{"count":1,"flavors":{"cpu":"clock"}}},"outcome":"Succeeded"}'),
	(47, 'default	86fc5388-3d87-4e5e-8c90-869c9151447e	2025-06-01T00:00:30+00:00	{"type":"Submitted","time":"2025-06-01T00:00:30Z","namespace":"default","name":"sweep-0","uid":"86fc5388-3d87-4e5e-8c90-869c9151447e","clusterQueue":"move","attempt":0,"reason":"Submitted","actor":"admin"}
default	86fc5388-3d87-4e5e-8c90-869c9151447e	2025-06-01T00:00:50+00:00	{"type":"Finished","time":"2025-06-01T00:00:50Z","namespace":"default","name":"sweep-0","uid":"86fc5388-3d87-4e5e-8c90-869c9151447e","clusterQueue":"move","attempt":0,"reason":"Finished","outcome":"Succeeded"}'),
	(48, 'default	e5e3f626-82b6-43a4-a0c0-6a27d4c7205c	2025-06-01T00:00:50+00:00	{"type":"Submitted","time":"2025-06-01T00:00:50Z","namespace":"default","name":"unseen","uid":"e5e3f626-82b6-43a4-a0c0-6a27d4c7205c","clusterQueue":"move","attempt":0,"reason":"Submitted"}');
INSERT INTO public.node_statuses (node, status, version) VALUES
	('a', '{"allocatable":{"cpu":"2"},"conditions":[{"type":"Ready","status":"True"}]}', 1),
	('c', '{"allocatable":{"cpu":"1"},"conditions":[{"type":"Ready","status":"True"}]}', 1),
	('b', '{"allocatable":{"cpu":"2"},"conditions":[{"type":"Ready","status":"False"}]}', 2),
	('lab-1', '{"allocatable":{"cpu":"2"},"conditions":[{"type":"Ready","status":"True"}],"agent":{"version":"0.1.0","limitsEnforced":false}}', 3),
	('d', '{"allocatable":{"cpu":"1"},"conditions":[{"type":"Ready","status":"True"}]}', 4);
INSERT INTO public.node_usage (node, usage) VALUES
	('a', '{"cpu":100,"pods":1}'),
	('b', '{"cpu":100,"pods":1}'),
	('c', '{"cpu":600,"pods":2}'),
	('lab-1', '{"cpu":2000,"pods":2}');
INSERT INTO public.objects (kind, namespace, name, body, revision, has_ended) VALUES
	('ResourceFlavor', '', 'std', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"std"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'team', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"team"},"spec":{"resourceGroups":[{"coveredResources":["cpu","memory"],"flavors":[{"name":"std","resources":[{"name":"cpu","nominalQuota":"4","borrowingLimit":"1"},{"name":"memory","nominalQuota":"8Gi"}]}]}],"fairSharing":{"weight":"1"},"cohortName":"org","namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"LowerPriority","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'team', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"team","namespace":"default"},"spec":{"clusterQueue":"team","stopPolicy":"None"}}', 1, false),
	('ResourceFlavor', '', 'fast', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"fast"},"spec":{}}', 1, false),
	('ResourceFlavor', '', 'slow', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"slow"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'hold', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"hold"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"fast","resources":[{"name":"cpu","nominalQuota":"4"}]},{"name":"slow","resources":[{"name":"cpu","nominalQuota":"4"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"admissionChecksStrategy":{"admissionChecks":[{"name":"capacity"}]},"concurrentAdmissionPolicy":{"migration":{"mode":"HoldFirstAdmission","afterEviction":"RaceAgain"}},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'hold', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"hold","namespace":"default"},"spec":{"clusterQueue":"hold","stopPolicy":"None"}}', 1, false),
	('ResourceFlavor', '', 'best', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"best"},"spec":{}}', 1, false),
	('ResourceFlavor', '', 'worst', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"worst"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'move', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"move"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"best","resources":[{"name":"cpu","nominalQuota":"1"}]},{"name":"worst","resources":[{"name":"cpu","nominalQuota":"1"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"concurrentAdmissionPolicy":{"migration":{"mode":"TryPreferredFlavors","afterEviction":"RaceAgain"}},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'move', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"move","namespace":"default"},"spec":{"clusterQueue":"move","stopPolicy":"None"}}', 1, false),
	('ResourceFlavor', '', 'cloud', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"cloud"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'hooked', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"hooked"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"cloud","resources":[{"name":"cpu","nominalQuota":"2"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"admissionChecksStrategy":{"admissionChecks":[{"name":"machine"}]},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'hooked', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"hooked","namespace":"default"},"spec":{"clusterQueue":"hooked","stopPolicy":"None"}}', 1, false),
	('Topology', '', 'dc', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"Topology","metadata":{"name":"dc"},"spec":{"levels":[{"nodeLabel":"block"},{"nodeLabel":"rack"},{"nodeLabel":"kubernetes.io/hostname"}]}}', 1, false),
	('ResourceFlavor', '', 'metal', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"metal"},"spec":{"topologyName":"dc"}}', 1, false),
	('ClusterQueue', '', 'fleet', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"fleet"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"metal","resources":[{"name":"cpu","nominalQuota":"9"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'fleet', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"fleet","namespace":"default"},"spec":{"clusterQueue":"fleet","stopPolicy":"None"}}', 1, false),
	('Node', '', 'a', '{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"block":"b1","rack":"r1"}},"spec":{"unschedulable":false}}', 1, false),
	('Node', '', 'b', '{"apiVersion":"v1","kind":"Node","metadata":{"name":"b","labels":{"block":"b1","rack":"r1"}},"spec":{"unschedulable":false}}', 1, false),
	('Node', '', 'c', '{"apiVersion":"v1","kind":"Node","metadata":{"name":"c","labels":{"block":"b1","rack":"r1"}},"spec":{"unschedulable":false}}', 1, false),
	('SystemWorkload', 'default', 'agent', '{"apiVersion":"queueing/v1","kind":"SystemWorkload","metadata":{"name":"agent","namespace":"default"},"spec":{"queue":"fleet","podSets":[{"requests":{"cpu":"100m"},"name":"main","image":"v1"}],"update":{"maxParallel":0,"canaryPercent":0,"autoPromote":false,"autoRevert":false,"progressDeadlineSeconds":600}}}', 1, false),
	('ResourceFlavor', '', 'clock', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"clock"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'timed', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"timed"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"clock","resources":[{"name":"cpu","nominalQuota":"2"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"Backfill","priorityAgeing":{"intervalSeconds":100000000,"step":1,"maxPriority":9},"admissionScope":{"admissionMode":"UsageBasedAdmissionFairSharing"},"preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"},"minimumRuntimeSeconds":100000000},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"executionTime":{"defaultSeconds":300000000},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'timed', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"timed","namespace":"default"},"spec":{"clusterQueue":"timed","stopPolicy":"None"}}', 1, false),
	('Budget', '', 'hours', '{"apiVersion":"queueing/v1","kind":"Budget","metadata":{"name":"hours"},"spec":{"clusterQueue":"timed","period":"Total","limits":[{"resource":"cpu","hours":"1000000"}]}}', 1, false),
	('MaintenanceWindow', '', 'rewiring', '{"apiVersion":"queueing/v1","kind":"MaintenanceWindow","metadata":{"name":"rewiring"},"spec":{"start":"1998-04-24T22:13:20Z","end":"1998-04-24T23:13:20Z","flavors":["clock"]}}', 1, false),
	('ResourceFlavor', '', 'bench', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"bench"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'lab', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"lab"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"bench","resources":[{"name":"cpu","nominalQuota":"2"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'lab', 'lab', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"lab","namespace":"lab"},"spec":{"clusterQueue":"lab","stopPolicy":"None"}}', 1, false),
	('ResourceFlavor', '', 'rental', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"rental"},"spec":{}}', 1, false),
	('ClusterQueue', '', 'rented', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue","metadata":{"name":"rented"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"rental","resources":[{"name":"cpu","nominalQuota":"2"}]}]}],"fairSharing":{"weight":"1"},"namespaceSelector":{},"queueingStrategy":"BestEffortFIFO","preemption":{"withinClusterQueue":"Never","reclaimWithinCohort":"Never","borrowWithinCohort":{"policy":"Never"}},"flavorFungibility":{"whenCanBorrow":"MayStopSearch","whenCanPreempt":"TryNextFlavor"},"admissionChecksStrategy":{"admissionChecks":[{"name":"machines"}]},"stopPolicy":"None"}}', 1, false),
	('LocalQueue', 'default', 'rented', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"LocalQueue","metadata":{"name":"rented","namespace":"default"},"spec":{"clusterQueue":"rented","stopPolicy":"None"}}', 1, false),
	('AdmissionCheck', '', 'machines', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"AdmissionCheck","metadata":{"name":"machines"},"spec":{"controllerName":"queueing/provisioner","timeoutSeconds":300000000}}', 1, false),
	('Cohort', '', 'org', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"Cohort","metadata":{"name":"org"},"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"std","resources":[{"name":"cpu","nominalQuota":"1"}]}]}],"fairSharing":{"weight":"1"}}}', 1, false),
	('AdmissionCheck', '', 'capacity', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"AdmissionCheck","metadata":{"name":"capacity"},"spec":{"controllerName":"example.com/by-hand","timeoutSeconds":600}}', 1, false),
	('AdmissionCheck', '', 'machine', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"AdmissionCheck","metadata":{"name":"machine"},"spec":{"controllerName":"queueing/webhook","timeoutSeconds":300000000,"webhook":{"url":"http://127.0.0.1/hook","secret":"whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA","timeoutSeconds":10}}}', 1, false),
	('Namespace', '', 'default', '{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"default","labels":{"team":"vision"}}}', 1, false),
	('Configuration', '', 'default', '{"apiVersion":"config.kueue.x-k8s.io/v1beta2","kind":"Configuration","objectRetentionPolicies":{"workloads":{"afterFinished":"315360000s"}}}', 1, false),
	('WorkloadPriorityClass', '', 'top', '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"WorkloadPriorityClass","metadata":{"name":"top"},"value":9}', 1, false),
	('AdmissionCheck', '', 'retired', NULL, 2, NULL),
	('Node', '', 'lab-1', '{"apiVersion":"v1","kind":"Node","metadata":{"name":"lab-1"},"spec":{"unschedulable":false,"agent":{"namespaces":["lab"],"labels":{}}}}', 3, false),
	('Bridge', '', 'east', '{"name":"east","cluster":"cluster-1","flavors":[],"namespaces":[],"silent_since":null}', 4, false),
	('Node', '', 'd', '{"apiVersion":"v1","kind":"Node","metadata":{"name":"d","labels":{"block":"b1","rack":"r1"}},"spec":{"unschedulable":false}}', 5, false);
INSERT INTO public.past_holdings (workload_id, uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, hold_seconds, owner, checkpointed_at, first_queued_at) VALUES
	(1, 'c3de3f7f-6acf-4197-a9b3-ab0d1215a590', 'default', 'succeeded', 'team', 'team', 0, 'default', NULL, 5, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(2, '16c488f4-1cb3-4c19-8021-acf349855c4d', 'default', 'failed', 'team', 'team', 0, 'default', NULL, 6, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(3, 'ef22fbbd-ee73-44da-ae13-bc65d78e2ac5', 'default', 'deleted', 'team', 'team', 0, 'default', NULL, 7, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(197, '41204c12-dee1-45d1-a74b-b5afff443efc', 'default', 'leased', 'team', 'team', 20, 'default', NULL, 212, 1, '{"std/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'PodsReclaimed', NULL, NULL, '{"team": "vision"}', NULL, 'admin', NULL, NULL),
	(199, '0ed14300-92b8-4328-9079-409c76575eee', 'default', 'pinned', 'hold', 'hold', 0, 'fast', 'fast', 243, NULL, '{"fast/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'LostRace', NULL, NULL, '{}', 100000000, 'admin', NULL, NULL),
	(201, '9d1a27ed-bc07-4d20-be78-8102b38259f8', 'default', 'retrying', 'hold', 'hold', 0, 'fast', 'fast', 247, NULL, '{"fast/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'CheckRetry', NULL, NULL, '{}', 100000000, 'admin', NULL, NULL),
	(201, '9d1a27ed-bc07-4d20-be78-8102b38259f8', 'default', 'retrying', 'hold', 'hold', 0, 'slow', 'slow', 248, NULL, '{"slow/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'CheckRejected', NULL, NULL, '{}', 100000000, 'admin', NULL, NULL),
	(202, '258a9d27-c291-477c-8d32-5a2960860757', 'default', 'ahead', 'move', 'move', 0, 'best', 'best', 275, 1, '{"best/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(210, '7b24fe4a-e848-4792-a1cf-7731141cf90f', 'default', 'released', 'hooked', 'hooked', 0, 'default', NULL, 260, NULL, '{"cloud/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(203, 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', 'default', 'migrated', 'move', 'move', 0, 'worst', 'worst', 276, 1, '{"worst/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', 'Migrated', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(437, 'a167d0ca-f638-4a76-8508-81f612c044a6', 'lab', 'crashed', 'lab', 'lab', 0, 'default', NULL, 472, 1, '{"bench/cpu": 1000}', '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(637, '8be30ac5-a245-46ad-9356-3493b7c88da8', 'default', 'finishing', 'move', 'move', 0, 'worst', 'worst', 638, 1, '{"worst/cpu": 1000}', '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:50+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(205, '5edab0d9-7525-440f-bd75-f4b2d4def831', 'default', 'avoiding', 'fleet', 'fleet', 0, 'default', NULL, 227, 1, '{"metal/cpu": 500}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:50+00', 'Finished', NULL, NULL, '{}', NULL, 'admin', NULL, NULL),
	(207, '15f93d2e-3c54-464d-a490-f062afb473a3', 'default', 'settling', 'timed', 'timed', 0, 'default', NULL, 292, 1, '{"clock/cpu": 1000}', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:50+00', 'Finished', NULL, NULL, '{}', 300000000, 'admin', NULL, NULL);
INSERT INTO public.placements (workload_id, variant, pod_set, node, pods, usage, flavors, namespace, repels) VALUES
	(116, 'default', 'main', 'a', 1, '{"cpu":100,"pods":1}', '{metal}', 'default', false),
	(117, 'default', 'main', 'b', 1, '{"cpu":100,"pods":1}', '{metal}', 'default', false),
	(118, 'default', 'main', 'c', 1, '{"cpu":100,"pods":1}', '{metal}', 'default', false),
	(438, 'default', 'main', 'lab-1', 1, '{"cpu":1000,"pods":1}', '{bench}', 'lab', false);
INSERT INTO public.pod_logs (workload_id, attempt, rank, end_offset, data, namespace, written_at) VALUES
	(437, 1, 0, 3, '\x61ff0a', 'lab', '2025-06-01 00:00:30+00'),
	(438, 1, 0, 3, '\x61ff0a', 'lab', '2025-06-01 00:00:30+00');
INSERT INTO public.pod_measurements (workload_id, attempt, rank, uid, namespace, name, owner, queue, cluster_queue, node, has_ended, measured_at, seconds, cpu_asked, cpu_seconds, memory_asked, memory_seconds, memory_byte_seconds, memory_peak, gpus_asked, gpu_seconds, gpu_busy_seconds, gpus) VALUES
	(437, 1, 0, 'a167d0ca-f638-4a76-8508-81f612c044a6', 'lab', 'crashed', 'admin', 'lab', 'lab', 'lab-1', true, '2025-06-01 00:00:30+00', 10, 1, 4, 0, 5, 5000000, 1000000, 0, 0, 0, NULL),
	(438, 1, 0, '02e5b92e-61fa-4084-a9a1-4f1c5895b012', 'lab', 'training', 'admin', 'lab', 'lab', 'lab-1', false, '2025-06-01 00:00:30+00', 10, 1, 4, 0, 5, 5000000, 1000000, 0, 0, 0, NULL);
INSERT INTO public.posts (namespace, name, node, pod_set, version, workload_id, leaving_id, place, canary, replacing, proven, failures, started_at, restart_at, ended_id, on_agent) VALUES
	('default', 'agent', 'a', 'main', 1, 116, NULL, 116, false, false, false, 0, '2025-06-01 00:00:00+00', NULL, NULL, false),
	('default', 'agent', 'b', 'main', 1, 117, NULL, 117, false, false, false, 0, '2025-06-01 00:00:00+00', NULL, NULL, false),
	('default', 'agent', 'c', 'main', 1, 118, NULL, 118, false, false, false, 0, '2025-06-01 00:00:00+00', NULL, NULL, false);
INSERT INTO public.provisioned_machines (name, check_name, namespace, workload_id, reservation, pod_set, pod, body, provisioner, creation, creation_ends_by) VALUES
	('queueing-488-a62c05d2', 'machines', 'default', 487, 488, 'main', 0, '{"check":"machines","workload":{"namespace":"default","name":"booting","uid":"e053fe72-ab96-4142-af13-0545d5acc354"},"variant":"default","reservation":488,"pod_set":"main","flavor":"rental","labels":{},"requests":{"cpu":1000},"has_command":true}', 'p1', 'Running', '2034-12-03 05:20:30+00');
INSERT INTO public.race_sums (until, cluster_queue, flavor, entered, won, lost, migrations, to_ready, loser_quota_seconds) VALUES
	('2025-06-02 00:00:00+00', 'hold', 'fast', 2, 0, 1, 0, NULL, '{"cpu": 10}'),
	('2025-06-02 00:00:00+00', 'hold', 'slow', 1, 0, 0, 0, NULL, NULL),
	('2025-06-02 00:00:00+00', 'move', 'worst', 2, 2, 0, 1, '{0,0}', NULL),
	('2025-06-02 00:00:00+00', 'move', 'best', 1, 1, 0, 0, '{0}', NULL);
INSERT INTO public.reasons (subject, is_shape, cluster_queue, precedence, reason, message) VALUES
	(117260942199621808, true, 'fleet', 2, 'InsufficientNodes', 'It needs nodes of metal for 3 pods of main within one rack, and there is room for 1. Nodes: 1 not ready, 1 without room, 1 with room.'),
	(435, false, 'team', 0, 'WaitingForVictims', 'It waits for workload default/evicting to stop after an eviction, by 2025-06-01T00:05:30Z at the latest.'),
	(9147881196405510074, true, 'team', 2, 'InsufficientQuota', 'It needs 5 cpu on std, and 1 is available: ClusterQueue team has 4 and a borrowingLimit of 1. It needs more than its queue''s nominalQuota, and may not preempt in order to borrow.'),
	(208, false, 'timed', 0, 'Reservation', 'It is first in line, and time limits guarantee it room by 2034-12-03T05:20:10Z.');
INSERT INTO public.removed_gated_workloads (namespace, name, digest, removed_at) VALUES
	('default', 'job-a-1a2b3c4d', 'd', '2025-06-01 00:00:00+00');
INSERT INTO public.repairs (ran_at, report) VALUES
	(NULL, NULL);
INSERT INTO public.rollout_wakeups (id, domain, origin, created_at) VALUES
	(58, 'follow-ups/default', NULL, '2025-06-01 00:00:00+00'),
	(61, 'system/default/agent', NULL, '2025-06-01 00:00:00+00');
INSERT INTO public.rollouts (namespace, name, rollout, status, awaited_nodes, due_at) VALUES
	('default', 'agent', '{"namespace":"default","name":"agent","version":1,"specs":{"1":{"queue":"fleet","podSets":[{"requests":{"cpu":"100m"},"name":"main","image":"v1"}],"update":{"maxParallel":0,"canaryPercent":0,"autoPromote":false,"autoRevert":false,"progressDeadlineSeconds":600}}},"deleted":false,"stable":null,"earlier_stable":null,"reverted_from":null,"reverted_to":null,"applied":null,"undone":false,"stage":"Progressing","promoted":true,"started_at":"2025-06-01T00:00:00Z","promoted_at":null,"deadline_at":null,"finished_at":null}', '{"namespace":"default","name":"agent","version":1,"stableVersion":null,"revertedFrom":null,"revertedTo":null,"revertedBy":null,"undoTo":null,"state":"Progressing","message":"Version 1 is rolling out: 0 of 3 instances are healthy","startedAt":"2025-06-01T00:00:00Z","promotedAt":null,"deadlineAt":null,"finishedAt":null,"desiredTotal":3,"updated":3,"healthy":0,"outdated":0,"desiredCanaries":0,"canaries":0,"healthyCanaries":0,"full":0,"podSets":{"main":{"desiredTotal":3,"updated":3,"healthy":0,"outdated":0,"desiredCanaries":0,"canaries":0,"healthyCanaries":0,"fullNodes":[],"full":0}}}', '{}', NULL);
INSERT INTO public.samples ("time", cluster_queue, pending, reserved, admitted, pairs, nominal, used, evicting) VALUES
	('2025-06-01 00:00:45+00', 'timed', 1, 0, 2, '{clock/cpu}', '{2}', '{2}', 0),
	('2025-06-01 00:00:45+00', 'fleet', 1, 0, 4, '{metal/cpu}', '{9}', '{0.8}', 0),
	('2025-06-01 00:00:45+00', 'hold', 1, 1, 1, '{slow/cpu,fast/cpu}', '{4,4}', '{2,1}', 0),
	('2025-06-01 00:00:45+00', 'hooked', 0, 1, 0, '{cloud/cpu}', '{2}', '{1}', 0),
	('2025-06-01 00:00:45+00', 'lab', 0, 0, 1, '{bench/cpu}', '{2}', '{1}', 0),
	('2025-06-01 00:00:45+00', 'move', 1, 0, 1, '{worst/cpu,best/cpu}', '{1,1}', '{0,1}', 0),
	('2025-06-01 00:00:45+00', 'rented', 0, 1, 0, '{rental/cpu}', '{2}', '{1}', 0),
	('2025-06-01 00:00:45+00', 'team', 2, 0, 1, '{std/cpu,std/memory}', '{4,8589934592}', '{4,0}', 1);
INSERT INTO public.sampling (sampled_at, thinned_until, saw) VALUES
	('2025-06-01 00:00:45+00', '2025-05-31 18:00:45+00', '{4,72,520}');
INSERT INTO public.settlements (id, budget, usage, hold_seconds, admitted_at, ended_at) VALUES
	(1, 'hours', '{"clock/cpu":1000}', 300000000, '2025-06-01 00:00:10+00', '2025-06-01 00:00:50+00');
INSERT INTO public.shapes (key, cluster_queue, parked, outline) VALUES
	(117260942199621808, 'fleet', true, '[0,204,{"cpu":3000},false,null,null,false,{"cpu":1000},null,"default",false,{"cpu":"rack"},["cpu",3000]]'),
	(-8347208089390840162, 'timed', true, '[0,208,{"cpu":2000},false,"default/timed",300000000,false,{"cpu":2000},null,"default",false,{},["cpu",2000]]'),
	(-5251687651205210195, 'team', false, '[9,435,{"cpu":3000},false,null,null,false,{"cpu":3000},null,"default",false,{},["cpu",3000]]'),
	(9147881196405510074, 'team', true, '[-1,436,{"cpu":5000},false,null,null,false,{"cpu":5000},null,"default",false,{},["cpu",5000]]'),
	(-7034846478292065293, 'move', true, '[0,637,{"cpu":1000},false,null,null,false,{"cpu":1000},["best"],"default",false,{},["cpu",1000]]');
INSERT INTO public.submissions (workload_id, document, labels) VALUES
	(1, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(2, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(116, '{"queue":"fleet","labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"a"},"count":1,"requests":{"cpu":"100m"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"100m"},"image":"v1","nodeName":"a"}],"systemWorkload":"agent","priority":0}', '{"queueing/node": "a", "queueing/pod-set": "main", "queueing/version": "1", "queueing/system-workload": "agent"}'),
	(117, '{"queue":"fleet","labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"b"},"count":1,"requests":{"cpu":"100m"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"100m"},"image":"v1","nodeName":"b"}],"systemWorkload":"agent","priority":0}', '{"queueing/node": "b", "queueing/pod-set": "main", "queueing/version": "1", "queueing/system-workload": "agent"}'),
	(118, '{"queue":"fleet","labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"c"},"count":1,"requests":{"cpu":"100m"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"100m"},"image":"v1","nodeName":"c"}],"systemWorkload":"agent","priority":0}', '{"queueing/node": "c", "queueing/pod-set": "main", "queueing/version": "1", "queueing/system-workload": "agent"}'),
	(196, '{"queue":"team","labels":{},"count":1,"requests":{"cpu":"2"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"2"}}],"gracePeriodSeconds":300,"priority":0}', '{}'),
	(197, '{"queue":"team","labels":{"team":"vision"},"priority":20,"count":3,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":3,"requests":{"cpu":"1"}}],"leaseSeconds":60}', '{"team": "vision"}'),
	(198, '{"queue":"team","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(199, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(200, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(201, '{"queue":"hold","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"maximumExecutionTimeSeconds":100000000,"priority":0}', '{}'),
	(202, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(203, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(204, '{"queue":"fleet","labels":{"app":"web"},"count":3,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":3,"requests":{"cpu":"1"},"topologyRequest":{"required":"rack"}}],"priority":0}', '{"app": "web"}'),
	(205, '{"queue":"fleet","labels":{},"count":1,"requests":{"cpu":"500m"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"500m"},"affinity":{"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app":"web"}},"topologyKey":"kubernetes.io/hostname"}]}}}],"priority":0}', '{}'),
	(206, '{"queue":"timed","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(207, '{"queue":"timed","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(208, '{"queue":"timed","labels":{},"count":1,"requests":{"cpu":"2"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"2"}}],"priority":0}', '{}'),
	(209, '{"queue":"hooked","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(210, '{"queue":"hooked","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(435, '{"queue":"team","labels":{},"priorityClass":"top","count":1,"requests":{"cpu":"3"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"3"}}],"priority":9}', '{}'),
	(436, '{"queue":"team","labels":{},"priority":-1,"count":1,"requests":{"cpu":"5"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"5"}}]}', '{}'),
	(437, '{"queue":"lab","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"},"command":["train","é"],"env":{"KEY":"secret"}}],"onLeaseExpiry":"Requeue","priority":0}', '{}'),
	(438, '{"queue":"lab","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"},"command":["train","é"],"env":{"KEY":"secret"}}],"onLeaseExpiry":"Requeue","priority":0}', '{}'),
	(487, '{"queue":"rented","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"},"command":["train"]}],"onLeaseExpiry":"Requeue","priority":0}', '{}'),
	(521, '{"queue":"move","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"retries":2,"priority":0}', '{"queueing/array": "sweep"}'),
	(522, '{"queue":"move","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"retries":2,"priority":0}', '{"queueing/array": "sweep"}'),
	(523, '{"queue":"move","labels":{},"active":false,"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"retries":2,"priority":0}', '{"queueing/array": "sweep"}'),
	(524, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"after":[{"name":"sweep","outcome":"Any"}],"priority":0}', '{}'),
	(637, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}'),
	(654, '{"queue":"move","labels":{},"count":1,"requests":{"cpu":"1"},"podSets":[{"name":"main","count":1,"requests":{"cpu":"1"}}],"priority":0}', '{}');
INSERT INTO public.summed_periods (until, omitted_labels) VALUES
	('2025-06-02 00:00:00+00', '{}');
INSERT INTO public.tallies (metric, labels, bound, count, total) VALUES
	('admission_wait_time_seconds', '{fleet}', 0.01, 4, 0),
	('admission_wait_time_seconds', '{hold}', 10, 1, 10),
	('admission_wait_time_seconds', '{lab}', 0.01, 2, 0),
	('admission_wait_time_seconds', '{move}', 0.01, 2, 0),
	('admission_wait_time_seconds', '{team}', 0.01, 5, 0),
	('admission_wait_time_seconds', '{timed}', 0.01, 2, 0),
	('admitted_workloads_total', '{fleet}', 'Infinity', 4, 0),
	('admitted_workloads_total', '{hold}', 'Infinity', 1, 0),
	('admitted_workloads_total', '{lab}', 'Infinity', 2, 0),
	('admitted_workloads_total', '{move}', 'Infinity', 3, 0),
	('admitted_workloads_total', '{team}', 'Infinity', 5, 0),
	('admitted_workloads_total', '{timed}', 'Infinity', 2, 0),
	('evicted_workloads_total', '{move,Migrated,""}', 'Infinity', 1, 0),
	('finished_workloads_total', '{hooked,Succeeded}', 'Infinity', 1, 0),
	('finished_workloads_total', '{lab,Failed}', 'Infinity', 1, 0),
	('finished_workloads_total', '{move,Succeeded}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Cancelled}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Failed}', 'Infinity', 1, 0),
	('finished_workloads_total', '{team,Succeeded}', 'Infinity', 1, 0),
	('pass_duration_seconds', '{ok}', 0.0025, 9, 0.013028160999056126),
	('pass_duration_seconds', '{ok}', 0.005, 11, 0.03861348900045414),
	('pass_duration_seconds', '{ok}', 0.01, 6, 0.036799933000111196),
	('pass_duration_seconds', '{ok}', 0.025, 4, 0.04583619500044733),
	('passes_total', '{ok}', 'Infinity', 30, 0),
	('wakeup_lag_seconds', '{}', 0.0025, 1, 0.001077),
	('wakeup_lag_seconds', '{}', 0.005, 1, 0.003335),
	('wakeup_lag_seconds', '{}', 0.025, 7, 0.11470600000000002),
	('wakeup_lag_seconds', '{}', 0.05, 18, 0.68511),
	('wakeup_lag_seconds', '{}', 0.1, 3, 0.165961);
INSERT INTO public.tallying ("position") VALUES
	(72);
INSERT INTO public.tokens (name, digest, role, namespaces, created_at, created_by, expires_at, checks, flavors) VALUES
	('queueing-488-a62c05d2', '\xcdc4d632e53fcb4782f98bd89bf8bbf842506ffa26ead4ddc8a00ef4f1b85f83', 'agent', '{default}', '2025-06-01 00:00:30+00', 'admin', NULL, NULL, NULL),
	('vision', '\xf2a47e1305c78710e510610f68a73da19e9f9d7c4ec5332466c870730a2654f6', 'submitter', '{default}', '2025-06-01 00:00:45+00', 'admin', NULL, NULL, NULL),
	('expired', '\x978565e3d021de0bd7191b09ed0ab7595c32e887cd0d341181f181534fa77c10', 'viewer', NULL, '2025-06-01 00:00:45+00', 'admin', '2025-06-02 00:00:45+00', NULL, NULL);
INSERT INTO public.top_charges (until, resource, first_day, namespace, workload, attempt, flavor, hours) VALUES
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'settling', 1, 'clock', 0.011111111111111112),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'avoiding', 1, 'metal', 0.005555555555555556),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'deleted', 1, 'std', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'leased', 1, 'std', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'ahead', 1, 'best', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'succeeded', 1, 'std', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'migrated', 1, 'worst', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'failed', 1, 'std', 0.002777777777777778),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'default', 'finishing', 1, 'worst', 0.001388888888888889),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', 'lab', 'crashed', 1, 'bench', 0);
INSERT INTO public.usage_sums (until, resource, first_day, last_day, namespace, owner, queue, cluster_queue, flavor, labels, amount, first_hours, last_hours) VALUES
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'move', 'move', 'best', '{}', 1, 0.002777777777777778, 0.005555555555555556),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'move', 'move', 'worst', '{}', 2, 0.004166666666666667, 0.019444444444444445),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'team', 'team', 'std', '{"team": "vision"}', 1, 0.002777777777777778, 0.005555555555555556),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'lab', 'admin', 'lab', 'lab', 'bench', '{}', 1, 0, 0.008333333333333333),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'fleet', 'fleet', 'metal', '{}', 0.5, 0.005555555555555556, 0.006944444444444444),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'team', 'team', 'std', '{}', 3, 0.008333333333333333, 0.008333333333333333),
	('2025-06-02 00:00:00+00', 'cpu', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', 'default', 'admin', 'timed', 'timed', 'clock', '{}', 1, 0.011111111111111112, 0.013888888888888888);
INSERT INTO public.vacancies (id, node, load) VALUES
	(1, 'lab-1', '{"cpu":1000,"pods":1}'),
	(2, 'c', '{"cpu":500,"pods":1}');
INSERT INTO public.variants (workload_id, name, cluster_queue, priority, rank, flavors, flavor, state, queue_number, shape, reservation, reserved_at, assignment, usage, checks, receipt, preempted, rejected, not_before, hold_seconds, ends_by, checkpointed_at) VALUES
	(116, 'default', 'fleet', 0, 0, NULL, NULL, 'Admitted', 116, NULL, 180, '2025-06-01 00:00:00+00', '{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"a":1}}}', '{"metal/cpu":100}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(118, 'default', 'fleet', 0, 0, NULL, NULL, 'Admitted', 118, NULL, 182, '2025-06-01 00:00:00+00', '{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"c":1}}}', '{"metal/cpu":100}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(1, 'default', 'team', 0, 0, NULL, NULL, 'Finished', 1, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(2, 'default', 'team', 0, 0, NULL, NULL, 'Finished', 2, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(198, 'default', 'team', 0, 0, NULL, NULL, 'Inactive', 198, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(204, 'default', 'fleet', 0, 0, NULL, NULL, 'Pending', 204, 117260942199621808, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(208, 'default', 'timed', 0, 0, NULL, NULL, 'Pending', 208, -8347208089390840162, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(200, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'QuotaReserved', 200, NULL, 245, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"fast"}}}', '{"fast/cpu":1000}', '{"capacity":{"deadline":"2025-06-01T00:10:10Z"}}', NULL, false, false, NULL, 100000000, NULL, NULL),
	(200, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'QuotaReserved', 200, NULL, 246, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"slow"}}}', '{"slow/cpu":1000}', '{"capacity":{"deadline":"2025-06-01T00:10:10Z"}}', NULL, false, false, NULL, 100000000, NULL, NULL),
	(206, 'default', 'timed', 0, 0, NULL, NULL, 'Admitted', 206, NULL, 291, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"clock"}}}', '{"clock/cpu":1000}', '{}', NULL, false, false, NULL, 300000000, '2034-12-03 05:20:10+00', NULL),
	(117, 'default', 'fleet', 0, 0, NULL, NULL, 'Admitted', 117, NULL, 181, '2025-06-01 00:00:00+00', '{"main":{"count":1,"flavors":{"cpu":"metal"},"nodes":{"b":1}}}', '{"metal/cpu":100}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(197, 'default', 'team', 20, 0, NULL, NULL, 'Admitted', 197, NULL, 212, '2025-06-01 00:00:10+00', '{"main":{"count":2,"flavors":{"cpu":"std"}}}', '{"std/cpu":2000}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(199, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'Inactive', 199, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(199, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'Admitted', 199, NULL, 244, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"slow"}}}', '{"slow/cpu":1000}', '{"capacity":{"state":"Ready","message":"it''s 100% \\ é\n","output":{"host":"node-7"}}}', NULL, false, false, NULL, 100000000, '2028-08-01 09:47:00+00', NULL),
	(201, 'fast', 'hold', 0, 0, '["fast"]', 'fast', 'Pending', 307, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, '2025-06-01 00:02:20+00', NULL, NULL, NULL),
	(201, 'slow', 'hold', 0, 1, '["slow"]', 'slow', 'Inactive', 201, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, true, NULL, NULL, NULL, NULL),
	(202, 'best', 'move', 0, 0, '["best"]', 'best', 'Finished', 202, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(202, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Finished', 202, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(210, 'default', 'hooked', 0, 0, NULL, NULL, 'Finished', 210, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(203, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Inactive', 203, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(203, 'best', 'move', 0, 0, '["best"]', 'best', 'Admitted', 203, NULL, 420, '2025-06-01 00:00:20+00', '{"main":{"count":1,"flavors":{"cpu":"best"}}}', '{"best/cpu":1000}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(436, 'default', 'team', -1, 0, NULL, NULL, 'Pending', 436, 9147881196405510074, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(209, 'default', 'hooked', 0, 0, NULL, NULL, 'QuotaReserved', 209, NULL, 259, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"cloud"}}}', '{"cloud/cpu":1000}', '{"machine":{"message":"its webhook answered 500, and will be called again","deadline":"2034-12-03T05:20:10Z","called":true}}', NULL, false, false, NULL, NULL, NULL, NULL),
	(435, 'default', 'team', 9, 0, NULL, NULL, 'Pending', 435, -5251687651205210195, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(196, 'default', 'team', 0, 0, NULL, NULL, 'Evicting', 196, NULL, 213, '2025-06-01 00:00:10+00', '{"main":{"count":1,"flavors":{"cpu":"std"}}}', '{"std/cpu":2000}', '{}', NULL, false, false, NULL, NULL, '2025-06-01 00:05:30+00', NULL),
	(437, 'default', 'lab', 0, 0, NULL, NULL, 'Finished', 437, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(438, 'default', 'lab', 0, 0, NULL, NULL, 'Admitted', 438, NULL, 473, '2025-06-01 00:00:30+00', '{"main":{"count":1,"flavors":{"cpu":"bench"},"nodes":{"lab-1":1}}}', '{"bench/cpu":1000}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(487, 'default', 'rented', 0, 0, NULL, NULL, 'QuotaReserved', 487, NULL, 488, '2025-06-01 00:00:30+00', '{"main":{"count":1,"flavors":{"cpu":"rental"}}}', '{"rental/cpu":1000}', '{"machines":{"deadline":"2034-12-03T05:20:30Z"}}', NULL, false, false, NULL, NULL, NULL, NULL),
	(522, 'best', 'move', 0, 0, '["best"]', 'best', 'Inactive', 522, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(522, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Inactive', 522, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(523, 'best', 'move', 0, 0, '["best"]', 'best', 'Inactive', 523, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(523, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Inactive', 523, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(524, 'best', 'move', 0, 0, '["best"]', 'best', 'Pending', 524, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(524, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Pending', 524, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(637, 'best', 'move', 0, 0, '["best"]', 'best', 'Finished', 637, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(637, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Finished', 637, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(205, 'default', 'fleet', 0, 0, NULL, NULL, 'Finished', 205, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(207, 'default', 'timed', 0, 0, NULL, NULL, 'Finished', 207, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(521, 'best', 'move', 0, 0, '["best"]', 'best', 'Finished', 521, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(521, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Finished', 521, NULL, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(654, 'best', 'move', 0, 0, '["best"]', 'best', 'Pending', 654, -7034846478292065293, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL),
	(654, 'worst', 'move', 0, 1, '["worst"]', 'worst', 'Pending', 654, 5116576854780851516, NULL, NULL, '{}', '{}', '{}', NULL, false, false, NULL, NULL, NULL, NULL);
INSERT INTO public.wakeups (id, cluster_queue, origin, causes, shapes, released, created_at, nodes, released_by, left_shapes) VALUES
	(55, 'move', NULL, '["Finished","LineChanged"]', '[]', '{"worst/cpu":1000}', '2025-06-01 00:00:00+00', '[]', '{}', '[-7034846478292065293]'),
	(56, 'fleet', NULL, '["Finished"]', '[]', '{"metal/cpu":500}', '2025-06-01 00:00:00+00', '[]', '{}', '[]'),
	(57, 'timed', NULL, '["Finished"]', '[]', '{"clock/cpu":1000}', '2025-06-01 00:00:00+00', '[]', '{"default/timed":{"clock/cpu":1000}}', '[]'),
	(59, 'move', NULL, '["Finished"]', '[]', '{}', '2025-06-01 00:00:00+00', '[]', '{}', '[]'),
	(60, 'fleet', NULL, '["Reconfigured"]', '[]', '{}', '2025-06-01 00:00:00+00', '[]', '{}', '[]'),
	(62, 'move', NULL, '["LineChanged"]', '[-7034846478292065293,5116576854780851516]', '{}', '2025-06-01 00:00:00+00', '[]', '{}', '[]');
INSERT INTO public.workers (name, queues, version, started_at, seen_at) VALUES
	('worker-1@example', '{admission,hooks}', '0.1.0', '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00');
INSERT INTO public.workload_measurements (workload_id, uid, namespace, name, owner, queue, cluster_queue, started_at, measured_at, memory_asked, memory_peak, cpu_asked_hours, cpu_used_hours, memory_asked_hours, memory_used_hours, gpu_asked_hours, gpu_used_hours, gpu_unknown_hours) VALUES
	(437, 'a167d0ca-f638-4a76-8508-81f612c044a6', 'lab', 'crashed', 'admin', 'lab', 'lab', '2025-06-01 00:00:20+00', '2025-06-01 00:00:30+00', 0, 1000000, 0.002777777777777778, 0.0011111111111111111, 0, 1388.888888888889, NULL, NULL, NULL);
INSERT INTO public.workloads (id, uid, namespace, name, queue, cluster_queue, priority, pod_sets, terms, active, state, reason, message, outcome, attempt, evictions, pinned_variant, pinned_flavor, run, starting, strikes, strike_epoch, layout, created_at, admitted_at, finished_at, due_at, version, owner, array_id, array_index, has_dependants) VALUES
	(116, '1a4206c8-a573-452d-8b6d-5bf77e90774f', 'default', 'agent-main-a-1a4206c8', 'fleet', 'fleet', 0, '[{"name":"main","count":1,"requests":{"cpu":100},"node_name":"a"}]', '{"system_workload":"agent"}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"a"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, NULL, 2, 'admin', NULL, NULL, false),
	(118, '138b7602-168f-4e7d-8ed3-b6fee30bcc1b', 'default', 'agent-main-c-138b7602', 'fleet', 'fleet', 0, '[{"name":"main","count":1,"requests":{"cpu":100},"node_name":"c"}]', '{"system_workload":"agent"}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"c"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, NULL, 2, 'admin', NULL, NULL, false),
	(1, 'c3de3f7f-6acf-4197-a9b3-ab0d1215a590', 'default', 'succeeded', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":10.0}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', NULL, 3, 'admin', NULL, NULL, false),
	(2, '16c488f4-1cb3-4c19-8021-acf349855c4d', 'default', 'failed', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Failed', 1, 0, NULL, NULL, '{"ending":"Failed","finished_attempt":1,"execution_seconds":10.0}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', '2025-06-01 00:00:10+00', NULL, 3, 'admin', NULL, NULL, false),
	(198, 'c01a64a7-64e9-407d-a802-b40083ff5073', 'default', 'inactive', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', false, 'Inactive', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, NULL, NULL, 1, 'admin', NULL, NULL, false),
	(204, '34efcdad-da69-408d-a014-76ee0f9e9b4a', 'default', 'placed', 'fleet', 'fleet', 0, '[{"name":"main","count":3,"requests":{"cpu":1000},"topology":{"required":"rack"}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{"labels":{"app":"web"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, NULL, NULL, 1, 'admin', NULL, NULL, false),
	(208, 'ccf70a60-e205-45f4-9628-d12ef6e3df97', 'default', 'booked', 'timed', 'timed', 0, '[{"name":"main","count":1,"requests":{"cpu":2000}}]', '{"maximum_execution_time_seconds":300000000}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -5633077741481994643, '2025-06-01 00:00:10+00', NULL, NULL, '2028-08-01 09:46:50+00', 1, 'admin', NULL, NULL, false),
	(200, '05b521bf-7da6-4c11-be09-3fb1ba914441', 'default', 'racing', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'QuotaReserved', 'QuotaReserved', NULL, NULL, 0, 0, NULL, NULL, '{"revision":2}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', NULL, NULL, '2025-06-01 00:10:10+00', 2, 'admin', NULL, NULL, false),
	(206, 'b9563166-596a-439e-8dd5-1dc8d5b307bf', 'default', 'charged', 'timed', 'timed', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":300000000}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"must_end_by":"2034-12-03T05:20:10Z","protected_until":"2028-08-01T09:46:50Z"}', false, 0, NULL, -5633077741481994643, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2028-08-01 09:46:50+00', 2, 'admin', NULL, NULL, false),
	(202, '258a9d27-c291-477c-8d32-5a2960860757', 'default', 'ahead', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":10.0,"revision":2}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, 3, 'admin', NULL, NULL, false),
	(197, '41204c12-dee1-45d1-a74b-b5afff443efc', 'default', 'leased', 'team', 'team', 20, '[{"name":"main","count":2,"requests":{"cpu":1000}}]', '{"lease_seconds":60}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"claimed":true,"runner":"runner-1","reclaimable_pods":{"main":1},"labels":{"team":"vision"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, NULL, 4, 'admin', NULL, NULL, false),
	(199, '0ed14300-92b8-4328-9079-409c76575eee', 'default', 'pinned', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, 'slow', 'slow', '{"must_end_by":"2028-08-01T09:47:00Z","revision":2}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, '2028-08-01 09:47:00+00', 3, 'admin', NULL, NULL, false),
	(201, '9d1a27ed-bc07-4d20-be78-8102b38259f8', 'default', 'retrying', 'hold', 'hold', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":100000000}', true, 'Pending', 'CheckRejected', 'check capacity answered Rejected', NULL, 0, 0, NULL, NULL, '{"revision":2}', false, 0, NULL, -8013935807189469310, '2025-06-01 00:00:10+00', NULL, NULL, '2025-06-01 00:02:20+00', 4, 'admin', NULL, NULL, false),
	(210, '7b24fe4a-e848-4792-a1cf-7731141cf90f', 'default', 'released', 'hooked', 'hooked', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 0, 0, NULL, NULL, '{"ending":"Succeeded"}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:00:20+00', NULL, 3, 'admin', NULL, NULL, false),
	(203, 'b12f4756-1f89-4a81-962d-f3ef32dcfc94', 'default', 'migrated', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Admitted', 'Admitted', NULL, NULL, 2, 1, NULL, NULL, '{"first_admitted_at":"2025-06-01T00:00:10Z","execution_seconds":10.0,"revision":2}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:10+00', '2025-06-01 00:00:20+00', NULL, NULL, 3, 'admin', NULL, NULL, false),
	(436, 'f4a78509-cefe-4048-8f11-f5e73f8bd2c5', 'default', 'parked', 'team', 'team', -1, '[{"name":"main","count":1,"requests":{"cpu":5000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 1, 'admin', NULL, NULL, false),
	(209, '0ef4ddbc-74da-45e6-8438-c90ab6a83583', 'default', 'provisioning', 'hooked', 'hooked', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'QuotaReserved', 'QuotaReserved', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', NULL, NULL, '2034-12-03 05:20:10+00', 3, 'admin', NULL, NULL, false),
	(435, '83842d1a-dbd5-42da-9a75-787dabd46990', 'default', 'preemptor', 'team', 'team', 9, '[{"name":"main","count":1,"requests":{"cpu":3000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 1, 439, -8342692344162406131, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 2, 'admin', NULL, NULL, false),
	(196, '6d7b8d56-a811-4b8c-a905-7ec078ad7125', 'default', 'evicting', 'team', 'team', 0, '[{"name":"main","count":1,"requests":{"cpu":2000}}]', '{"grace_period_seconds":300}', true, 'Evicting', 'InClusterQueue', 'preempted by workload default/preemptor', NULL, 1, 1, NULL, NULL, '{"eviction":{"reason":"InClusterQueue","message":"preempted by workload default/preemptor","preemptor":{"namespace":"default","name":"preemptor","uid":"83842d1a-dbd5-42da-9a75-787dabd46990"},"grace_seconds":300,"grace_ends_at":"2025-06-01T00:05:30Z"}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', NULL, '2025-06-01 00:05:30+00', 3, 'admin', NULL, NULL, false),
	(437, 'a167d0ca-f638-4a76-8508-81f612c044a6', 'lab', 'crashed', 'lab', 'lab', 0, '[{"name":"main","count":1,"requests":{"cpu":1000},"agent_namespace":"lab"}]', '{"on_lease_expiry":"Requeue"}', true, 'Finished', 'Finished', 'the command exited with 3 on node lab-1', 'Failed', 1, 0, NULL, NULL, '{"ending":"Failed","finished_attempt":1,"execution_seconds":0.0,"pods":{"places":[["main","lab-1"]],"ended":{"0":{"ending":"Exited","exit_code":3,"output_bytes":3}},"failure":{"reason":"Finished","message":"the command exited with 3 on node lab-1","exit_code":3}},"exit_code":3}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', NULL, 3, 'admin', NULL, NULL, false),
	(438, '02e5b92e-61fa-4084-a9a1-4f1c5895b012', 'lab', 'training', 'lab', 'lab', 0, '[{"name":"main","count":1,"requests":{"cpu":1000},"agent_namespace":"lab"}]', '{"on_lease_expiry":"Requeue"}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"claimed":true,"ready":true,"pods":{"places":[["main","lab-1"]],"started":[0]}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:30+00', '2025-06-01 00:00:30+00', NULL, NULL, 3, 'admin', NULL, NULL, false),
	(207, '15f93d2e-3c54-464d-a490-f062afb473a3', 'default', 'settling', 'timed', 'timed', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"maximum_execution_time_seconds":300000000}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":40.0}', false, 0, NULL, -5633077741481994643, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:50+00', NULL, 3, 'admin', NULL, NULL, false),
	(117, 'fed692f6-72b0-4c6d-af8e-fbd3896e7032', 'default', 'agent-main-b-fed692f6', 'fleet', 'fleet', 0, '[{"name":"main","count":1,"requests":{"cpu":100},"node_name":"b"}]', '{"system_workload":"agent"}', true, 'Admitted', 'Admitted', NULL, NULL, 1, 0, NULL, NULL, '{"labels":{"queueing/system-workload":"agent","queueing/pod-set":"main","queueing/version":"1","queueing/node":"b"},"ailing":{"b":{"reason":"NodeNotReady","pod_sets":["main"],"stops_at":"2025-06-01T00:01:00Z"}}}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:00+00', '2025-06-01 00:00:00+00', NULL, '2025-06-01 00:01:00+00', 3, 'admin', NULL, NULL, false),
	(487, 'e053fe72-ab96-4142-af13-0545d5acc354', 'default', 'booting', 'rented', 'rented', 0, '[{"name":"main","count":1,"requests":{"cpu":1000},"agent_namespace":"default"}]', '{"on_lease_expiry":"Requeue"}', true, 'QuotaReserved', 'QuotaReserved', NULL, NULL, 0, 0, NULL, NULL, '{}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:30+00', NULL, NULL, '2034-12-03 05:20:30+00', 2, 'admin', NULL, NULL, false),
	(522, '5ae954d5-0df8-485f-83e1-0cd94aea2e14', 'default', 'sweep-1', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"retries":2,"max_parallel":1}', false, 'Inactive', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{"labels":{"queueing/array":"sweep"},"revision":4,"is_unannounced":true}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 1, 'admin', 520, 1, false),
	(523, '78d3b7e7-dfc5-4949-8637-d37cce14f81f', 'default', 'sweep-2', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"retries":2,"max_parallel":1}', false, 'Inactive', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{"labels":{"queueing/array":"sweep"},"revision":4,"is_unannounced":true}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 1, 'admin', 520, 2, false),
	(524, 'de06a8b2-6ad8-43d6-b2d5-89bd00c5f70d', 'default', 'summary', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"after":9070910778235035734}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{"awaits_dependencies":true,"revision":4}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:30+00', NULL, NULL, NULL, 1, 'admin', NULL, NULL, false),
	(637, '8be30ac5-a245-46ad-9356-3493b7c88da8', 'default', 'finishing', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":5.0,"revision":4}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:45+00', '2025-06-01 00:00:45+00', '2025-06-01 00:00:50+00', NULL, 3, 'admin', NULL, NULL, false),
	(205, '5edab0d9-7525-440f-bd75-f4b2d4def831', 'default', 'avoiding', 'fleet', 'fleet', 0, '[{"name":"main","count":1,"requests":{"cpu":500},"anti_affinity":[{"selector":[{"key":"app","operator":"In","values":["web"]}],"topology_key":"kubernetes.io/hostname"}]}]', '{}', true, 'Finished', 'Finished', NULL, 'Succeeded', 1, 0, NULL, NULL, '{"ending":"Succeeded","finished_attempt":1,"execution_seconds":40.0}', false, 0, NULL, -8342692344162406131, '2025-06-01 00:00:10+00', '2025-06-01 00:00:10+00', '2025-06-01 00:00:50+00', NULL, 3, 'admin', NULL, NULL, false),
	(521, '86fc5388-3d87-4e5e-8c90-869c9151447e', 'default', 'sweep-0', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{"retries":2,"max_parallel":1}', false, 'Finished', 'Finished', NULL, 'Succeeded', 0, 0, NULL, NULL, '{"ending":"Succeeded","labels":{"queueing/array":"sweep"},"revision":4}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:30+00', NULL, '2025-06-01 00:00:50+00', NULL, 2, 'admin', 520, 0, false),
	(654, 'e5e3f626-82b6-43a4-a0c0-6a27d4c7205c', 'default', 'unseen', 'move', 'move', 0, '[{"name":"main","count":1,"requests":{"cpu":1000}}]', '{}', true, 'Pending', 'Submitted', NULL, NULL, 0, 0, NULL, NULL, '{"revision":5}', false, 0, NULL, 3094461458949445655, '2025-06-01 00:00:50+00', NULL, NULL, NULL, 1, 'admin', NULL, NULL, false);
SELECT pg_catalog.setval('public.follow_ups_id_seq', 1, true);
SELECT pg_catalog.setval('public.hook_calls_id_seq', 3, true);
SELECT pg_catalog.setval('public.measurement_changes_id_seq', 2, true);
SELECT pg_catalog.setval('public.new_events_id_seq', 48, true);
SELECT pg_catalog.setval('public.numbers', 654, true);
SELECT pg_catalog.setval('public.settlements_id_seq', 1, true);
SELECT pg_catalog.setval('public.vacancies_id_seq', 2, true);
SELECT pg_catalog.setval('public.wakeups_id_seq', 62, true);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (budget);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_one_of_a_token UNIQUE (token);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (node);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.arrays
    ADD CONSTRAINT arrays_one_of_a_name UNIQUE (namespace, name);
ALTER TABLE ONLY public.arrays
    ADD CONSTRAINT arrays_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bridges
    ADD CONSTRAINT bridges_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.cluster_queues
    ADD CONSTRAINT cluster_queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.cohort_samples
    ADD CONSTRAINT cohort_samples_pkey PRIMARY KEY ("time", cohort);
ALTER TABLE ONLY public.daily_measurements
    ADD CONSTRAINT daily_measurements_pkey PRIMARY KEY (day, namespace, owner, queue, cluster_queue);
ALTER TABLE ONLY public.dependencies
    ADD CONSTRAINT dependencies_pkey PRIMARY KEY (dependant_id, number);
ALTER TABLE ONLY public.domains
    ADD CONSTRAINT domains_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.element_outcomes
    ADD CONSTRAINT element_outcomes_pkey PRIMARY KEY (array_id, array_index);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.explained_queues
    ADD CONSTRAINT explained_queues_pkey PRIMARY KEY (cluster_queue);
ALTER TABLE ONLY public.follow_ups
    ADD CONSTRAINT follow_ups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hook_calls
    ADD CONSTRAINT hook_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (workload_id, attempt);
ALTER TABLE ONLY public.measurement_changes
    ADD CONSTRAINT measurement_changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.new_events
    ADD CONSTRAINT new_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.node_statuses
    ADD CONSTRAINT node_statuses_pkey PRIMARY KEY (node);
ALTER TABLE ONLY public.node_usage
    ADD CONSTRAINT node_usage_pkey PRIMARY KEY (node);
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (kind, namespace, name);
ALTER TABLE ONLY public.placements
    ADD CONSTRAINT placements_pkey PRIMARY KEY (workload_id, variant, pod_set, node);
ALTER TABLE ONLY public.pod_logs
    ADD CONSTRAINT pod_logs_pkey PRIMARY KEY (workload_id, attempt, rank, end_offset);
ALTER TABLE ONLY public.pod_measurements
    ADD CONSTRAINT pod_measurements_pkey PRIMARY KEY (workload_id, attempt, rank);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (namespace, name, node, pod_set);
ALTER TABLE ONLY public.provisioned_machines
    ADD CONSTRAINT provisioned_machines_one_of_a_pod UNIQUE (check_name, reservation, pod_set, pod);
ALTER TABLE ONLY public.provisioned_machines
    ADD CONSTRAINT provisioned_machines_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.race_sums
    ADD CONSTRAINT race_sums_pkey PRIMARY KEY (until, cluster_queue, flavor);
ALTER TABLE ONLY public.reasons
    ADD CONSTRAINT reasons_pkey PRIMARY KEY (subject, is_shape, cluster_queue);
ALTER TABLE ONLY public.removed_gated_workloads
    ADD CONSTRAINT removed_gated_workloads_pkey PRIMARY KEY (namespace, name, digest);
ALTER TABLE ONLY public.rollout_wakeups
    ADD CONSTRAINT rollout_wakeups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rollouts
    ADD CONSTRAINT rollouts_pkey PRIMARY KEY (namespace, name);
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY ("time", cluster_queue);
ALTER TABLE ONLY public.settlements
    ADD CONSTRAINT settlements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.shapes
    ADD CONSTRAINT shapes_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (workload_id);
ALTER TABLE ONLY public.summed_periods
    ADD CONSTRAINT summed_periods_pkey PRIMARY KEY (until);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (metric, labels, bound);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_one_of_a_digest UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.vacancies
    ADD CONSTRAINT vacancies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.variants
    ADD CONSTRAINT variants_pkey PRIMARY KEY (workload_id, name);
ALTER TABLE ONLY public.wakeups
    ADD CONSTRAINT wakeups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.workload_measurements
    ADD CONSTRAINT workload_measurements_pkey PRIMARY KEY (workload_id);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_one_of_a_name UNIQUE (namespace, name);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_pkey PRIMARY KEY (id);
CREATE INDEX arrays_by_queue ON public.arrays USING btree (cluster_queue);
CREATE INDEX arrays_finished ON public.arrays USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX cluster_queues_by_domain ON public.cluster_queues USING btree (domain);
CREATE INDEX dependencies_by_target ON public.dependencies USING btree (target_id, COALESCE(array_id, dependant_id));
CREATE INDEX dependencies_unmet ON public.dependencies USING btree (dependant_id, ended_as, number) WHERE ((ended_as IS NULL) OR ((wanted <> 'Any'::text) AND (wanted <> ended_as)));
CREATE INDEX dependencies_waiting ON public.dependencies USING btree (target_id, target_index) WHERE (ended_as IS NULL);
CREATE INDEX element_outcomes_unsuccessful ON public.element_outcomes USING btree (array_id, outcome) WHERE (outcome <> 'Succeeded'::text);
CREATE INDEX events_by_namespace ON public.events USING btree (namespace, "position");
CREATE INDEX events_by_time ON public.events USING btree ("time");
CREATE INDEX events_by_workload ON public.events USING btree (uid);
CREATE INDEX follow_ups_cancelling ON public.follow_ups USING btree (array_id) WHERE (action = ANY (ARRAY['Cancel'::text, 'Delete'::text]));
CREATE INDEX follow_ups_editing ON public.follow_ups USING btree (array_id) WHERE (action = 'Edit'::text);
CREATE INDEX follow_ups_in_order ON public.follow_ups USING btree (namespace, rank, id);
CREATE INDEX hook_calls_by_reservation ON public.hook_calls USING btree (reservation, check_name);
CREATE INDEX hook_calls_due ON public.hook_calls USING btree (due_at);
CREATE INDEX leases_by_expiry ON public.leases USING btree (expires_at);
CREATE INDEX node_statuses_by_version ON public.node_statuses USING btree (version);
CREATE INDEX objects_by_revision ON public.objects USING btree (revision);
CREATE INDEX past_holdings_by_end ON public.past_holdings USING btree (ended_at);
CREATE INDEX past_holdings_by_time ON public.past_holdings USING brin (reserved_at, admitted_at, date_bin('00:01:00'::interval, admitted_at, '1970-01-01 00:00:00+00'::timestamp with time zone), date_bin('00:01:00'::interval, ended_at, '1970-01-01 00:00:00+00'::timestamp with time zone));
CREATE INDEX past_holdings_finished ON public.past_holdings USING btree (cluster_queue, ended_at) WHERE ((reason = 'Finished'::text) AND (admitted_at IS NOT NULL));
CREATE INDEX placements_by_namespace ON public.placements USING btree (namespace, repels);
CREATE INDEX placements_by_node ON public.placements USING btree (node);
CREATE INDEX pod_logs_by_age ON public.pod_logs USING btree (written_at);
CREATE INDEX posts_by_leaving ON public.posts USING btree (leaving_id) WHERE (leaving_id IS NOT NULL);
CREATE INDEX reasons_by_queue ON public.reasons USING btree (cluster_queue);
CREATE INDEX removed_gated_workloads_by_time ON public.removed_gated_workloads USING btree (removed_at);
CREATE INDEX rollout_wakeups_by_domain ON public.rollout_wakeups USING btree (domain);
CREATE INDEX rollouts_due ON public.rollouts USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX settlements_by_budget ON public.settlements USING btree (budget);
CREATE INDEX shapes_by_need ON public.shapes USING btree (cluster_queue, COALESCE(((outline -> 12) ->> 0), ''::text), COALESCE((((outline -> 12) ->> 1))::numeric, (0)::numeric)) WHERE parked;
CREATE INDEX shapes_in_order ON public.shapes USING btree (cluster_queue, parked, COALESCE((- ((outline ->> 0))::bigint), '-4294967296'::bigint), COALESCE(((outline ->> 1))::bigint, (0)::bigint), key);
CREATE INDEX shapes_with_affinity ON public.shapes USING btree (cluster_queue) WHERE (parked AND COALESCE((((outline ->> 3) = 'true'::text) OR ((outline ->> 6) = 'true'::text)), true));
CREATE INDEX single_workloads_by_state ON public.workloads USING btree (state, owner, id) WHERE (array_id IS NULL);
CREATE INDEX submissions_by_node ON public.submissions USING btree (((labels ->> 'queueing/node'::text)), workload_id) WHERE ((labels ->> 'queueing/node'::text) IS NOT NULL);
CREATE INDEX top_charges_by_period ON public.top_charges USING btree (until, resource);
CREATE INDEX usage_sums_by_period ON public.usage_sums USING btree (until, resource);
CREATE INDEX vacancies_by_node ON public.vacancies USING btree (node);
CREATE INDEX variants_ending ON public.variants USING btree (cluster_queue, ends_by, reservation) WHERE (ends_by IS NOT NULL);
CREATE INDEX variants_holding ON public.variants USING btree (cluster_queue, priority, (('1970-01-01 00:00:00+00'::timestamp with time zone - COALESCE(checkpointed_at, reserved_at))), ((- reservation))) WHERE (reservation IS NOT NULL);
CREATE UNIQUE INDEX variants_one_admitted_a_workload ON public.variants USING btree (workload_id) WHERE (state = ANY (ARRAY['Admitted'::text, 'Evicting'::text]));
CREATE INDEX variants_waiting ON public.variants USING btree (shape, queue_number) WHERE (shape IS NOT NULL);
CREATE INDEX wakeups_by_queue ON public.wakeups USING btree (cluster_queue);
CREATE INDEX workload_measurements_by_age ON public.workload_measurements USING btree (measured_at);
CREATE INDEX workloads_by_array ON public.workloads USING btree (array_id, state) WHERE (array_id IS NOT NULL);
CREATE INDEX workloads_by_namespace ON public.workloads USING btree (namespace, id);
CREATE INDEX workloads_by_owner ON public.workloads USING btree (owner, id);
CREATE INDEX workloads_by_queue ON public.workloads USING btree (cluster_queue, state, id);
CREATE INDEX workloads_by_time ON public.workloads USING brin (created_at, date_bin('00:01:00'::interval, created_at, '1970-01-01 00:00:00+00'::timestamp with time zone), date_bin('00:01:00'::interval, finished_at, '1970-01-01 00:00:00+00'::timestamp with time zone));
CREATE INDEX workloads_due ON public.workloads USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX workloads_finished ON public.workloads USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX workloads_in_kubernetes ON public.workloads USING btree (id) WHERE ((state <> 'Finished'::text) AND ((terms ->> 'kubernetes'::text) IS NOT NULL));
CREATE INDEX workloads_in_transit ON public.workloads USING btree (cluster_queue) WHERE (starting OR (state = 'Evicting'::text));
ALTER TABLE ONLY public.cluster_queues
    ADD CONSTRAINT cluster_queues_domain_fkey FOREIGN KEY (domain) REFERENCES public.domains(name);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.placements
    ADD CONSTRAINT placements_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pod_logs
    ADD CONSTRAINT pod_logs_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.race_sums
    ADD CONSTRAINT race_sums_until_fkey FOREIGN KEY (until) REFERENCES public.summed_periods(until) ON DELETE CASCADE;
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.top_charges
    ADD CONSTRAINT top_charges_until_fkey FOREIGN KEY (until) REFERENCES public.summed_periods(until) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_sums
    ADD CONSTRAINT usage_sums_until_fkey FOREIGN KEY (until) REFERENCES public.summed_periods(until) ON DELETE CASCADE;
ALTER TABLE ONLY public.variants
    ADD CONSTRAINT variants_workload_id_fkey FOREIGN KEY (workload_id) REFERENCES public.workloads(id) ON DELETE CASCADE;
