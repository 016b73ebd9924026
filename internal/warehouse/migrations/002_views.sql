-- Rows with the same key are the same row, so FINAL may trust the skip indexes and look at each day alone.

CREATE VIEW IF NOT EXISTS feedback AS
SELECT time, agent, user, session, id, skill, version, rating, comment, given, epoch, input
FROM feedback_rows FINAL
SETTINGS do_not_merge_across_partitions_select_final = 1;

-- The rating is looked up with IN, because a query that does not ask for it would still pay for a join.
CREATE VIEW IF NOT EXISTS turns AS
SELECT
    time, agent, user, session, id, trace_id, turn, first, language, text, reply, metadata, repeated,
    status, error_class, error, fallbacks, recovery_ms, handoff_reason, case_id,
    multiIf(
        (agent, epoch, input) IN (SELECT agent, epoch, input FROM feedback WHERE rating = 'up'), 'up',
        (agent, epoch, input) IN (SELECT agent, epoch, input FROM feedback WHERE rating = 'down'), 'down', '') AS rating,
    skill, version, release, previous_skill, routed_skill, route_method, confidence, intent, alternatives,
    latency_ms, queue_ms,
    mapFromArrays(stage_names, stage_times_ms) AS stage_ms,
    prompt_tokens, completion_tokens, cached_tokens, unabridged_tokens, cost, model_calls, tool_calls,
    mapFromArrays(layer_names, layer_sizes) AS layer_tokens,
    mapFromArrays(layer_names, layer_limits) AS layer_budgets,
    arrayZip(omitted_layers, omitted_items, omitted_reasons) AS omitted,
    epoch, input
FROM turn_rows FINAL WHERE route_method != 'desk'
SETTINGS do_not_merge_across_partitions_select_final = 1, use_skip_indexes_if_final = 1, use_skip_indexes_if_final_exact_mode = 0;

CREATE VIEW IF NOT EXISTS bot_turns AS
SELECT * FROM turns WHERE route_method != 'held';

CREATE VIEW IF NOT EXISTS desk_actions AS
SELECT time, agent, user, session, id, operator, case_id, case_event, reply, error_class, error, epoch, input
FROM turn_rows FINAL WHERE route_method = 'desk'
SETTINGS do_not_merge_across_partitions_select_final = 1, use_skip_indexes_if_final = 1, use_skip_indexes_if_final_exact_mode = 0;

CREATE VIEW IF NOT EXISTS calls AS
SELECT
    time, agent, user, session, id, skill, version, tool, effect, status, arguments, result,
    leftUTF8(result, 200) AS summary, error_class, error,
    attempts, cached, confirmed, late, start, duration_ms, key, epoch, input
FROM call_rows FINAL
SETTINGS do_not_merge_across_partitions_select_final = 1, use_skip_indexes_if_final = 1, use_skip_indexes_if_final_exact_mode = 0;

CREATE VIEW IF NOT EXISTS model_calls AS
SELECT
    time, agent, user, session, id, skill, purpose, model, prompt_tokens, completion_tokens, cached_tokens,
    cost, fallback, response, error, prefix, late, start, duration_ms, key, epoch, input
FROM model_call_rows FINAL
SETTINGS do_not_merge_across_partitions_select_final = 1, use_skip_indexes_if_final = 1, use_skip_indexes_if_final_exact_mode = 0;

CREATE VIEW IF NOT EXISTS prefixes AS
SELECT id, last_used, instructions, tools FROM prefix_rows FINAL;

CREATE VIEW IF NOT EXISTS hourly AS
SELECT
    agent, toStartOfHour(time) AS hour, count() AS turns, countIf(first) AS new_sessions,
    countIf(status = 'error') AS errors, countIf(status = 'handoff') AS handoffs, countIf(repeated) AS repeats,
    round(quantile(0.5)(latency_ms), 1) AS p50_ms, round(quantile(0.95)(latency_ms), 1) AS p95_ms,
    sum(prompt_tokens + completion_tokens) AS tokens, sum(cost) AS spent
FROM bot_turns GROUP BY agent, hour;

CREATE VIEW IF NOT EXISTS skill_stats AS
SELECT
    agent, toDate(time) AS day, skill, version, count() AS turns,
    countIf(status = 'error') AS errors, countIf(status = 'handoff') AS handoffs,
    round(quantile(0.95)(latency_ms), 1) AS p95_ms, sum(prompt_tokens + completion_tokens) AS tokens, sum(cost) AS spent,
    countIf(recovery_ms > 0) AS recoveries, sum(recovery_ms) / 1000 AS recovery_s
FROM bot_turns GROUP BY agent, day, skill, version;

CREATE VIEW IF NOT EXISTS tool_stats AS
SELECT
    agent, toDate(time) AS day, tool, count() AS calls,
    countIf(status = 'ok' AND attempts <= 1 AND NOT cached) AS first_time,
    countIf(status = 'failed') AS failed, countIf(status = 'rejected') AS rejected, countIf(status = 'unknown') AS unknown,
    round(quantile(0.95)(duration_ms), 1) AS p95_ms
FROM calls WHERE NOT late AND status != 'unconfirmed' GROUP BY agent, day, tool;

CREATE VIEW IF NOT EXISTS model_stats AS
SELECT
    agent, toDate(time) AS day, model, purpose, count() AS calls, countIf(error != '') AS errors,
    sum(prompt_tokens) AS prompt, sum(completion_tokens) AS completion, sum(cached_tokens) AS cached, sum(cost) AS spent,
    round(quantile(0.95)(duration_ms), 1) AS p95_ms
FROM model_calls GROUP BY agent, day, model, purpose;

CREATE VIEW IF NOT EXISTS failures AS
SELECT time, agent, user, session, id, skill, version, status, error_class, error, handoff_reason, text
FROM bot_turns WHERE status IN ('error', 'handoff');
